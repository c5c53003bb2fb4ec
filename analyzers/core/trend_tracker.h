/*
 * Each site's live bytes at even ticks, as trend_judge() needs them. Ticks double as the windows of
 * a series do. There can be millions of sites and most never change, so only changes are kept.
 */
#pragma once

#include "analyzers/core/trend.h"
#include "replay/batch.h"

struct trend_tracker;

struct trend_tracker *trend_tracker_new(void);
void trend_tracker_free(struct trend_tracker *tracker);
/* An observer's `changed` and `record`, with the tracker as their state. */
void trend_tracker_changed(void *state, const struct replay *replay, const struct change *change);
void trend_tracker_record(void *state, const struct replay *replay, const struct record *record);
/* For a struct batch_observer. */
uint64_t trend_tracker_deadline(struct trend_tracker *tracker, const struct replay *replay,
                                const struct ledger *ledger);
void trend_tracker_batch_changed(struct trend_tracker *tracker, const struct replay *replay,
                                 const struct change_batch *batch);

/* Whether the site has held anything at a tick, or does now. Others need no judging. */
bool trend_tracker_has_held(struct trend_tracker *tracker, const struct replay *replay,
                            uint32_t site);
/* Before any judging: this site never grows. With `is_start_up`, it shows when start-up ends. */
void trend_tracker_exclude(struct trend_tracker *tracker, const struct replay *replay, uint32_t id,
                           bool is_start_up);
/* A quick test of the same list as below. If it fails, the verdict is not VERDICT_GROWING. */
bool trend_tracker_may_grow(struct trend_tracker *tracker, const struct replay *replay,
                            uint32_t first_site, const uint32_t *next_sites);
/*
 * Judges the sum of a list of one ledger's sites, which `next_sites` links. The replay may go on
 * afterwards.
 */
struct judgement trend_tracker_judge(struct trend_tracker *tracker, const struct replay *replay,
                                     uint32_t first_site, const uint32_t *next_sites,
                                     double touched_share);
