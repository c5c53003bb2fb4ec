/* CPython's part of a snapshot: its allocator's blocks, its objects and their names. */
#pragma once

#include "snapshot/model/references.h"

struct python_heap;

/* NULL if the process has no Python that can be read. Adds its allocator's blocks and areas. */
struct python_heap *python_heap_walk(struct heap *heap);
void python_heap_free(struct python_heap *python);

/* The rest need the heap sorted. Appends the modules and the running frames. */
void python_add_roots(struct python_heap *python, GArray *roots);
/* `words` are the block's first, at least 1 and at most CLASSIFIED_WORDS. False if no object. */
bool python_classify(struct python_heap *python, const struct heap_block *block,
                     const uint64_t *words, size_t count, struct block_class *class);
/* False leaves the reference to native_name(). It is called for millions. */
bool python_name(struct python_heap *python, const struct reference *reference,
                 struct path_step *step);
