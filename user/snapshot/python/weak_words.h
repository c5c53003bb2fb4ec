/* Which words of an object, and of the blocks that it owns, hold nothing. */
#pragma once

#include "snapshot/python/types.h"

/* An object in the first words of its block. */
struct object_words {
    struct python_heap *python;
    struct python_type *type;
    const struct heap_block *block;
    uint64_t offset; /* of the object, in the block */
    const uint64_t *words;
    size_t count;
    struct block_class *class;
};

/* Marks them in `class`, or adds to the heap's `used_words`. */
void python_find_weak_words(const struct object_words *object);
/* The same for a dictionary's keys object. */
void python_find_weak_entries(struct python_heap *python, const struct heap_block *block,
                              const struct dict_entries *entries, struct block_class *class);
