/*
 * Replays a row of one heap ledger's plain allocations and releases as one batch. Observers then
 * get a sum for each site, in place of a call for each change. The results are the same.
 */
#pragma once

#include "replay/replay.h"
#include "session/read_ahead.h"

/* An exact block's allocation or release. */
struct batch_change {
    uint64_t address, bytes;
    uint64_t age;          /* of a block at its release */
    uint32_t site, thread; /* of the block */
    bool is_allocation;
};

/* What was live at a site. The site itself has what is live after the batch. */
struct batch_site {
    uint32_t id;
    uint32_t tops; /* for the replay alone */
    struct amount before, at_top;
};

/*
 * It is told after the ledger and the sites have been updated. No block in it is sampled, or so
 * large that its residency is measured.
 */
struct change_batch {
    const struct ledger *ledger;
    /* How far the ledger's least live bytes were under those at the end, and its most over them.
     * Both count the level at the start. */
    uint64_t below, above;
    uint64_t top_time; /* when it first had the most, if that is more than at the start */
    bool new_peak;     /* the ledger's usage had never been so high */
    const struct batch_site *sites; /* in the order of their first change */
    const struct batch_change *changes;
    size_t site_count, change_count;
};

/* There are batches only while each observer of the heap's changes has one of these. Either
 * function may be NULL. */
struct batch_observer {
    /*
     * The time from which the ledger's next change must come by itself, such as the end of the
     * observer's current interval. It may be 0.
     */
    uint64_t (*deadline)(void *state, const struct replay *replay, const struct ledger *ledger);
    void (*changed)(void *state, const struct replay *replay, const struct change_batch *batch);
};

/* As replay_feed() for each record, in batches where it can be. */
void replay_feed_packed(struct replay *replay, const struct record_batch *records);
