/*
 * Each site's live bytes at even ticks, as trend_judge() needs them. Ticks double as the windows of
 * a series do. But there can be millions of sites, so a tick is one float and not a whole window.
 */
#pragma once

#include "analyzers/core/trend.h"
#include "replay/replay.h"

struct trend_tracker;

struct trend_tracker *trend_tracker_new(void);
void trend_tracker_free(struct trend_tracker *tracker);
/* An observer's `changed`, with the tracker as its state. */
void trend_tracker_changed(void *state, const struct replay *replay, const struct change *change);
/*
 * Adds a site to `trend`, which is zeroed or holds other sites of the same ledger. The replay may
 * go on afterwards.
 */
void trend_tracker_sum(struct trend_tracker *tracker, const struct replay *replay, uint32_t site_id,
                       struct trend *trend);
