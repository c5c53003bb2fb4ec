/* The few holders that account for most of a heap. */
#pragma once

#include "analyzers/snapshot/heap_snapshots.h"

/* Their numbers (uint32_t), the largest first. They share no block. */
GArray *largest_holders(const struct heap_snapshot *snapshot);
