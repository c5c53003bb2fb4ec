/*
 * Follows how much of each mapping and large heap block is resident. A block can be filled and
 * freed between two measurements, so a released one is judged by the next reading of its process.
 */
#pragma once

#include "replay/replay.h"

/* Of the blocks that is_measured_for_residency() admits. */
struct touched_site {
    /* The live ones that were measured: their size, and what is and what has been resident. */
    uint64_t measured;
    double resident, most_resident;
    /* The released ones: their size, and how much of that was touched at most. */
    uint64_t released, released_touched;
    uint64_t released_unmeasured; /* the part of the latter that is only a bound */
};

struct touched_ledger {
    /* Live bytes that were measured not to be resident: [1] in what backs the heap, [0] in the
     * rest. */
    double untouched[2];
    struct range_map *blocks; /* NULL until needed */
};

struct touched_image {
    struct process_memory_record last; /* its RSS is 0 until the first reading */
    uint32_t readings;
    /* The most that it can have had in memory and swap, besides files. 0 if that is not known. */
    uint64_t capacity;
    /* What it touched between its last two readings, if it was then dead and nothing was measured.
     */
    uint64_t unseen_rise;

    /* At the last reading, and since. */
    uint64_t allocated_bytes, heap_peak;
    double measured_rise;
    GArray *released;
};

struct touched_blocks;

/* Call it before the first record is fed. */
struct touched_blocks *touched_blocks_start(struct replay *replay);
/* Once the replay is over, and before `capacity` or what is released is read. */
void touched_blocks_finish(struct touched_blocks *blocks, const struct replay *replay);
void touched_blocks_free(struct touched_blocks *blocks);
DEFINE_OWNED(touched_blocks, touched_blocks_free)

const struct touched_site *touched_site(const struct touched_blocks *blocks, uint32_t site);
struct touched_ledger *touched_ledger(const struct touched_blocks *blocks, uint32_t ledger);
struct touched_image *touched_image(const struct touched_blocks *blocks, uint32_t image);

/* An image's live bytes, less those that were measured not to be resident. */
struct touched_totals {
    uint64_t heap_blocks, heap_backing, other_mappings;
};

struct touched_totals touched_totals(const struct touched_blocks *blocks,
                                     const struct replay *replay, uint32_t image);
