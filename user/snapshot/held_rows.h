/* A set of struct held_record, in which those that differ only in their amounts are added up. */
#pragma once

#include "session/snapshot_records.h"
#include "snapshot/graph/graph.h"

GHashTable *held_rows_new(void);
/* Returns the row that has taken `part`. */
struct held_record *held_rows_add(GHashTable *rows, struct held_record part);
/* The largest first. */
GList *held_rows_sorted(GHashTable *rows);

/* What a recorded block stands for. */
struct held_record held_row_of(const struct recorded_block *recorded);
