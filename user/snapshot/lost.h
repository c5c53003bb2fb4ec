/*
 * Lists the lost blocks by stack. A walker has counted them all, so where only a sample was
 * recorded, that merely tells how the blocks of each size divide among the stacks.
 */
#pragma once

#include "snapshot/graph/losses.h"

/* Appends a RECORD_HELD for each stack or size, state and cause. */
void lost_add_records(const struct graph *graph, const struct losses *losses, GArray *records);
