/* Where pointers into the heap may lie, outside the heap. */
#pragma once

#include "snapshot/model/references.h"

/*
 * Appends the roots: modules' data, threads, and the other writable memory. None overlaps a block,
 * an area or memtrace's own memory. `heap` is sorted.
 */
void roots_find(const struct heap *heap, GArray *roots);
/* Why the program may have pointers that a scan cannot see, to follow "as"; or NULL. */
const char *roots_hidden_pointers(const struct address_space *space);
/* Whether it was forked from a process with other threads, whose registers it therefore lacks. */
bool roots_lack_threads(struct address_space *space);
