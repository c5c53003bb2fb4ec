/* Tells free memory that an allocator keeps from what a program freed on its way out. */
#pragma once

#include "analyzers/snapshot/resident_kinds.h"

/* Whether the process ran on, or had had that free memory for a while. `snapshot` has `resident`.
 */
bool free_memory_is_kept(const struct analysis *analysis, const struct heap_snapshot *snapshot);
