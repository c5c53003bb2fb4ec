/*
 * Feeds a replay with one image's part of a session, from some moment on, as if that were a session
 * of its own. Only the stacks that its events use are defined, under new ids, so the work does not
 * depend on how much came before.
 */
#pragma once

#include "replay/replay.h"

/* What the session has defined so far. */
struct slice_source {
    struct catalog catalog;
    GArray *ledgers; /* struct ledger_record, by id */
    uint64_t time;
};

struct slice;

/* Both pointers are borrowed. `replay` must be new. */
struct slice *slice_new(const struct slice_source *source, uint32_t image, struct replay *replay);
void slice_free(struct slice *slice);

/* Each later record of the session, after `source` has taken it. */
void slice_feed(struct slice *slice, const struct record *record);
/* From now on, allocations and marks are left out. Releases still count. */
void slice_seal(struct slice *slice);
/* Takes the heap snapshots that are requested from now on, for the blocks that are then live. */
void slice_admit_snapshots(struct slice *slice);
/* Ends the replay, and gives its frames the names that the source has for them. */
void slice_finish(struct slice *slice);

/* Whether the image was paused at the moment of sealing, or became so before. */
bool slice_was_paused(const struct slice *slice);
