/*
 * Follows the blocks of the pool and device layers from use to use, and notes the stretches in
 * which they were held for nothing. In doubt, a block counts as used.
 *
 * A use is a launch, or an outermost operator from its start to its end with all that it launches
 * and allocates. Memory follows live blocks, threads and sites, besides each ledger's log.
 */
#pragma once

#include "analyzers/core/analyzer.h"
#include "analyzers/device/peak_savings.h"

enum waste_pattern {
    WASTE_EARLY,
    WASTE_LATE,
    WASTE_IDLE,
    WASTE_UNUSED,
    WASTE_PATTERNS,
};

/* The cause of a stretch, for peak_savings.h. */
#define WASTE_CAUSE(site, pattern) ((uint64_t)(site)*WASTE_PATTERNS + (pattern))
#define WASTE_SITE(cause) ((uint32_t)((cause) / WASTE_PATTERNS))
#define WASTE_PATTERN(cause) ((enum waste_pattern)((cause) % WASTE_PATTERNS))

struct site_waste {
    struct amount blocks[WASTE_PATTERNS]; /* each once, however often it was idle */
    bool backs_pool;                      /* a pool's block lay in one of its blocks */
};

struct ledger_waste {
    struct peak_savings *savings;
    bool is_accessed;
    bool is_inferred; /* by the arguments of a kernel outside any operator */
    /* The rest is for waste.c alone. */
    struct address_map *blocks;
    struct range_map *extents; /* the site of each live block, in the device layer */
    uint64_t allocated_at, released_at, released_before_use; /* the latest of each, as ticks */
    size_t entries_to_compact;
};

/* For others to read only. */
struct waste {
    uint64_t idle_threshold;
    GArray *sites;   /* struct site_waste, by id; use SLOT */
    GArray *ledgers; /* struct ledger_waste, the same */
    GArray *images;
    struct address_map *threads;
    uint64_t tick; /* orders everything */
};

/* For the members of an analyzer of the pool and device layers. */
void *waste_start(struct analysis *analysis);
void waste_note_change(void *state, const struct replay *replay, const struct change *change);
void waste_note_step(void *state, const struct replay *replay, uint32_t image, uint32_t step);
void waste_note_record(void *state, const struct replay *replay, const struct record *record);
