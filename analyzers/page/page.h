/* What the analyzers of the page's own tables share. Those tables have a bounded size. */
#pragma once

#include "analyzers/core/analyzer.h"
#include "base/units.h"

#define PAGE_MAX_LEDGERS 200
#define PAGE_MAX_WINDOWS 2000
#define PAGE_MAX_TICKS 200
/* The end is not known in advance, so windows and ticks start at this width and then double. */
#define PAGE_FIRST_WIDTH NS_PER_US

/* The width, doubled from `width`, at which `most` windows reach beyond `time`. */
static inline uint64_t page_widen(uint64_t width, uint64_t time, unsigned most)
{
    while (time / width >= most)
        width *= 2;
    return width;
}

static inline uint64_t page_duration(const struct replay *replay)
{
    return replay_end(replay) - MIN(replay_end(replay), replay->window.from);
}

/* The width that `most` windows have once the replay is over. */
static inline uint64_t page_width(const struct replay *replay, unsigned most)
{
    return page_widen(PAGE_FIRST_WIDTH, page_duration(replay), most);
}
