/* Joins the recording's live blocks with those that the walkers found. Both leave the heap sorted.
 */
#pragma once

#include "snapshot/model/references.h"

/*
 * Sorts `recorded`, notes what was asked for of each walked block, and adds the heap blocks that no
 * walker knows. If those are all that their allocator has, its mappings become areas.
 */
void join_heap_blocks(struct heap *heap, struct recorded_blocks *recorded);
/* Adds the device buffers, and the program's own mappings, so that they can have holders. */
void join_other_blocks(struct heap *heap, const struct recorded_blocks *recorded,
                       const GArray *roots);
