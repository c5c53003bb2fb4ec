/* CPython's part of a snapshot: its allocator's blocks, its objects and their names. */
#pragma once

#include "snapshot/model/references.h"

/* Four for the debug hooks, and two each for the managed pointers and the collector's links. */
#define MAX_WORDS_BEFORE_OBJECT 8

struct python_heap;

/* NULL if the process has no Python that can be read. Adds its allocator's blocks and areas. */
struct python_heap *python_heap_walk(struct heap *heap);
void python_heap_free(struct python_heap *python);

/* The rest need the heap sorted. Appends the modules and the running frames. */
void python_add_roots(struct python_heap *python, GArray *roots);
/* `words` are the block's first, at least 1 and at most CLASSIFIED_WORDS. False if no object. */
bool python_classify(struct python_heap *python, const struct heap_block *block,
                     const uint64_t *words, size_t count, struct block_class *class);
bool python_is_object(const struct python_heap *python, const struct heap_block *block);

/* A block of which an object uses only a part. The other words are left from earlier uses. */
struct used_words {
    uint64_t address;    /* in the block */
    uint32_t first, end; /* counted from `address` */
    uint16_t type;       /* of the block; or 0 */
    /* In a hash table, one word of each entry is a hash, and that of id(x) is the address of x. */
    uint8_t entry_words, hash_word; /* or 0 */
};

/* struct used_words, of all that has been classified. The caller frees it. */
GArray *python_take_used_words(struct python_heap *python);

/* What its reference count says of a block to which no root has a strong path. */
enum python_fate {
    FATE_UNKNOWN,
    FATE_IMMORTAL,
    FATE_GARBAGE, /* the cycle collector will free it, unless a leaked object holds it */
    FATE_LEAKED,  /* it counts more references than exist, so it is never freed */
};

/* `references` are the strong pointers to it from other blocks. */
enum python_fate python_fate_of(struct python_heap *python, const struct heap_block *block,
                                uint64_t references);
/* False leaves the reference to native_name(). It is called for millions. */
bool python_name(struct python_heap *python, const struct reference *reference,
                 struct path_step *step);
