/* Each site's live bytes at two moments of each tick: when its ledger was highest, and at the end.
 */
#pragma once

#include "analyzers/core/analyzer.h"

void *page_history_start(struct analysis *analysis);
void page_history_changed(void *state, const struct replay *replay, const struct change *change);
extern const struct batch_observer PAGE_HISTORY_BATCHES;

/* Ends the history. By site, the most that it held at any of the moments. Free it. */
uint64_t *page_history_close(void *state, const struct replay *replay);
/*
 * Once it is closed: rows of an owner, a time and its bytes from then on. `owners` gives each site
 * one, which has sites of only one ledger, or 0.
 */
void page_history_put(void *state, const struct replay *replay, const uint32_t *owners,
                      struct table *table);
