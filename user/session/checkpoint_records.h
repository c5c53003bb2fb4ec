/*
 * The records of a session that keeps only its newest events (--keep). Its *checkpoint* stands for
 * the older ones. That is a short stream of records in time order too: the blocks that are still
 * live are allocated again, and those that have gone are summed by site, at a few moments.
 */
#pragma once

#include <stdint.h>

#define INFO_KEEP "keep" /* a key of RECORD_INFO: --keep, as typed */

/* Stored: add values, never renumber. */
enum id_space {
    ID_IMAGE,
    ID_MODULE,
    ID_FRAME,
    ID_STACK,
    ID_LEDGER,
    ID_STRING,
    ID_SPACE_COUNT
};

/*
 * A reader takes in these two kinds itself. In RECORD_FORGET, the collector says that it will use
 * some ids no more. In RECORD_KEPT_IDS, a checkpoint says which of its own ids stand for them.
 */
struct id_range_record {
    uint32_t space; /* enum id_space */
    uint32_t first, count;
    uint32_t first_own; /* 0 in RECORD_FORGET */
};

/* Comes first. The numbers are of all that the checkpoint stands for. */
struct checkpoint_record {
    uint64_t end_time; /* its records are earlier, and no kept event is */
    uint64_t lost_events;
    uint32_t processes, steps;
};

/* From now on, a site holds this much besides the blocks that the checkpoint lists. */
struct level_record {
    uint32_t ledger, stack;
    uint32_t flags; /* enum block_flag */
    uint64_t count, bytes;
    uint64_t blocks; /* that they stand for, if they are samples */
};

/*
 * Ends a moment of a ledger, whose levels were true only then. It has the ledger's sums so far,
 * or at a peak none. With no ledger, it has those of a layer and device over all processes. They
 * are named after the members of struct figures and struct usage, in replay.h.
 */
struct totals_record {
    uint32_t ledger;
    uint32_t layer;     /* enum layer */
    const char *device; /* both only where there is no ledger */
    uint64_t count, bytes, releases, failures, allocation_time, peak_bytes;
    uint64_t usage_blocks, usage_bytes, usage_peak, peak_deviation, widest_interval;
    uint64_t level_deviation; /* the standard error of the levels at which an image ends */
};

/* All that a site has allocated. */
struct site_totals_record {
    uint32_t ledger, stack, flags;
    uint64_t count, bytes, blocks;
    uint64_t sample_bytes;
    uint64_t released, released_touched, released_unmeasured; /* see struct touched_site */
};
