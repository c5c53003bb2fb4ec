/* The figure that each limit of `check` is about, and how far the truth may lie from it. */
#pragma once

#include "analyzers/check/lost_bytes.h"
#include "analyzers/check/mapping_peaks.h"
#include "analyzers/check/processes.h"
#include "analyzers/usage/lines.h"

enum limit {
    LIMIT_PEAK,
    LIMIT_LIVE,
    LIMIT_LOST,
    LIMIT_GROWTH,
    LIMIT_STEP_LEAK,
    LIMIT_RSS,
    LIMIT_COUNT,
};

/* Why a figure may be wrong. */
enum doubt {
    DOUBT_CRASH,     /* it counts blocks that a process had no chance to release */
    DOUBT_SAMPLING,  /* it is an estimate */
    DOUBT_UNSAMPLED, /* small blocks were not even sampled */
    DOUBT_FEW_SAMPLES,
    DOUBT_UNTRACED,
    DOUBT_UNSEEN_ALLOCATOR,
    DOUBT_UNCERTAIN_LOSS,
    DOUBT_UNFOLLOWED,
    DOUBT_NO_SNAPSHOT,
    DOUBT_COUNT,
};

struct measure {
    uint64_t bytes;
    uint64_t least;             /* that it certainly is */
    uint64_t more[DOUBT_COUNT]; /* how much each doubt may add */
    uint64_t crashed;           /* the part of `bytes` that is of crashed processes */
    uint64_t unrecorded;        /* the part of lost bytes that has no stack */
    uint32_t doubted_image;     /* one that a doubt about snapshots is of */
    bool lacks_older;           /* blocks from before an attach could not be found */
};

/* The inputs, and what measures_take() makes of them for one limit. */
struct measures {
    struct analysis *analysis;
    GArray *processes;
    struct mapping_peaks *mapping_peaks; /* needed for LIMIT_PEAK */

    enum limit limit;
    struct part *ledgers;
    uint64_t *lines;    /* by index in analysis->lines: what each adds to its ledger's figure */
    uint64_t *untraced; /* by image; entry 0 is what may be any image's */
    struct lost_sums lost;
};

void measures_take(struct measures *measures, enum limit limit);
/* What allocators of the layer took whose blocks were not seen: in one image, or with 0 in all. */
uint64_t measure_unseen(const struct measures *measures, uint32_t image, enum layer layer);
/* For both, `total` is NULL where the layer was never used. */
struct measure measure_image(const struct measures *measures, uint32_t image, enum layer layer,
                             const struct total *total);
/* Of all processes together: for LIMIT_PEAK, LIMIT_LIVE and LIMIT_LOST. */
struct measure measure_session(const struct measures *measures, enum layer layer,
                               const struct total *total);

static inline uint64_t whole_bytes(double bytes)
{
    return (uint64_t)CLAMP(bytes + 0.5, 0, 1e18);
}
