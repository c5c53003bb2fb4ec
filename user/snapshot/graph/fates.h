/* Tells Python's garbage from its leaks, as the cycle collector does: by the reference counts. */
#pragma once

#include "snapshot/graph/graph.h"

/*
 * An enum python_fate for each block, to be freed. `places` is not 0 for the nodes that strong
 * pointers reach from a root. All that a leaked object holds, and no root does, is leaked too.
 */
uint8_t *fates_find(const struct graph *graph, const uint32_t *places);
