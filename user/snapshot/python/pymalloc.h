/* Finds the blocks of CPython's small-object allocator, without its symbols. */
#pragma once

#include "snapshot/model/heap.h"

/*
 * Adds the blocks and areas of the arena table at `table`. False, with nothing added, if that is no
 * such table. Objects on Python's own free lists are blocks in use.
 */
bool pymalloc_walk(struct heap *heap, uint64_t table);
