/* What the analyzers of the page's own tables share. Those tables have a bounded size. */
#pragma once

#include "analyzers/core/analyzer.h"
#include "analyzers/core/series.h"

#define PAGE_MAX_WINDOWS 2000
#define PAGE_MAX_TICKS 200
#define PAGE_FIRST_WIDTH NS_PER_US

static inline uint64_t page_duration(const struct replay *replay)
{
    return replay_end(replay) - MIN(replay_end(replay), replay->window.from);
}

/* The width that `most` windows have once the replay is over. */
static inline uint64_t page_width(const struct replay *replay, unsigned most)
{
    return series_width((struct series_limits){PAGE_FIRST_WIDTH, most}, page_duration(replay));
}

static inline bool page_has(const struct analysis *analysis, const struct ledger *ledger)
{
    return ledger && analysis->on_page[ledger->image];
}

/* The one that it is about; or 0. */
static inline uint32_t finding_image(const struct finding *finding)
{
    return finding->ledger ? finding->ledger->image : finding->image;
}
