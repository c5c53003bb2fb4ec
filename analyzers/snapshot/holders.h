/* Names for the holders of a snapshot, and the choice of those that are worth showing. */
#pragma once

#include "analyzers/snapshot/heap_snapshots.h"

/* A container with this many elements is named, rather than what lies inside them. */
#define MANY_ELEMENTS 16

/* "server->seen_ids[i]". Holders of two snapshots match by it. Free it. */
char *holder_path(const struct heap_snapshot *snapshot, uint32_t number);
/* How much of a path or step is left without its trailing "[i]" and "[key]". */
size_t length_without_elements(const char *text);
/*
 * How many elements it stands for in each of its parent's blocks; or 1. A member that points to a
 * few blocks, as a tree does to its root and ends, is no container.
 */
uint64_t holder_fan_out(const struct heap_snapshot *snapshot, uint32_t number);

/*
 * The numbers (uint32_t) of the holders that tell something of their own, by reached bytes. Of a
 * chain that passes on nearly all its bytes, those are each container and its elements, or else
 * the last link. Unref it.
 */
GArray *holders_worth_showing(const struct heap_snapshot *snapshot);
