/* Picks the heap snapshot that stands for each process on one side of a comparison. */
#pragma once

#include "analyzers/snapshot/heap_snapshots.h"

struct snapshot_choice;

/*
 * Before the first record is fed. It picks the one nearest to the end of the replay's window,
 * before or after it; for a whole session, the one that the report would.
 */
struct snapshot_choice *snapshot_choice_start(struct replay *replay);
void snapshot_choice_free(struct snapshot_choice *choice);

/* NULL if the image has none. */
const struct heap_snapshot *snapshot_chosen(const struct snapshot_choice *choice, uint32_t image);
