/*
 * Under --keep, has the collector forget the stacks, frames, modules and strings that nothing
 * refers to: a mark and sweep, on the recording thread.
 *
 * A cycle begins by marking the roots. What events use while it lasts is marked as it is looked up,
 * so the live heap blocks, which may be millions, can be marked a few in each round. It ends with a
 * sweep, once the session has begun a new segment.
 */
#pragma once

#include "collect/pipeline/merge.h"

/* Starts zeroed. */
struct sweeper {
    uint32_t segment; /* the last that was seen */
    bool is_due, is_marking;
    uint64_t rest_until;
};

/* Between two rounds. */
void sweeper_take_turn(struct sweeper *sweeper, struct record_sink *sink,
                       struct interpreter *interpreter, const struct merge *merge);
