/* The paragraphs of the summary, which summary.c puts in order. */
#pragma once

#include "base/table.h"
#include "output/screen.h"
#include "replay/replay.h"

struct summary {
    struct screen *screen;
    const struct replay *replay;
    const struct catalog *catalog;
    const GPtrArray *tables;
    bool attached;
    enum layer layer;           /* the one that "where" and "what was left" are about */
    const char *unnamed_module; /* of a frame that was shown without a name; or NULL */
};

/* summary_resident.c */
void summarize_resident(struct summary *summary);

/* summary_stacks.c */
void summarize_growth(struct summary *summary);
void summarize_where(struct summary *summary);
void summarize_left(struct summary *summary);

/* Whether heap blocks under a threshold went unrecorded, and whether they were sampled. */
static inline uint64_t summary_threshold(const struct summary *summary)
{
    uint64_t threshold = catalog_info_number(summary->catalog, INFO_THRESHOLD);
    return threshold > 1 ? threshold : 0;
}

static inline uint64_t summary_sample_interval(const struct summary *summary)
{
    return catalog_info_number(summary->catalog, INFO_SAMPLE_INTERVAL);
}
