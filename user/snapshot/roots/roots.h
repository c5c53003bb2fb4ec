/* Where pointers into the heap may lie, outside the heap. */
#pragma once

#include "snapshot/model/references.h"

/*
 * Appends the roots: modules' data, threads, and the other writable memory. None overlaps a block,
 * an area or memtrace's own memory. `heap` is sorted.
 */
void roots_find(const struct heap *heap, GArray *roots);
/* Why the program may have pointers that a scan cannot see, to follow "as"; or NULL. */
const char *roots_hidden_pointers(struct address_space *space);
