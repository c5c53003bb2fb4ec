/*
 * The records that a checkpoint keeps as they are: those that describe a state, a few of each
 * series of readings, and the latest snapshots. Their number does not grow with the run.
 */
#pragma once

#include "replay/replay.h"

struct retained_record {
    uint64_t position; /* UINT64_MAX for one that describes a live block: it follows them all */
    struct record record;
    GArray *results; /* of a snapshot: struct record; or NULL */
};

struct retained;

struct retained *retained_new(const struct replay *replay, uint64_t end_time);
void retained_free(struct retained *retained);
DEFINE_OWNED(retained, retained_free)

/* After the replay has been fed with it. */
void retained_feed(struct retained *retained, const struct record *record, uint64_t position);

/*
 * By image: those that run, the first process's, and a few that were killed or took the most
 * memory. Free it.
 */
bool *retained_choose_images(const struct retained *retained);
/* Borrowed struct retained_record, in the order of their positions. Call it once. */
GPtrArray *retained_list(struct retained *retained, const bool *is_kept);
