/* Finds the blocks of glibc's malloc from its own metadata, with no need for symbols. */
#pragma once

#include "snapshot/model/heap.h"

/*
 * Adds the blocks in use and the areas to an empty heap, and sets its `unwalked_allocator` if
 * something else serves malloc().
 */
void glibc_walk(struct heap *heap);
