/* Names for the holders of a snapshot, and the choice of those that are worth showing. */
#pragma once

#include "analyzers/snapshot/heap_snapshots.h"

/* "server->seen_ids[i]". Holders of two snapshots match by it. Free it. */
char *holder_path(const struct heap_snapshot *snapshot, uint32_t number);

/*
 * The numbers (uint32_t) of the holders that tell something of their own, by reached bytes. Of a
 * chain that passes on nearly all its bytes, those are each container and its elements, or else
 * the last link. Unref it.
 */
GArray *holders_worth_showing(const struct heap_snapshot *snapshot);
