/*
 * Finds the pointers that are no references, and makes them weak. Memory that was never initialised
 * has many, and they would pass for holders.
 */
#pragma once

#include "snapshot/graph/graph.h"

/*
 * `counts` has the `references` of each block's class, and is overwritten. Once Python's own blocks
 * account for a whole count, any pointer from native memory to that object is stale or borrowed.
 */
void stale_edges_weaken_pythons(struct graph *graph, uint8_t *counts);
/* Old pointers land in a large block by chance. If any points to its start, those are no holders.
 */
void stale_edges_weaken_interior(struct graph *graph);
