/* Finds the blocks of glibc's malloc from its own metadata, with no need for symbols. */
#pragma once

#include "snapshot/model/heap.h"

/* Adds the blocks in use, and the areas; nothing if the process does not use that allocator. */
void glibc_walk(struct heap *heap);
