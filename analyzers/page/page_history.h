/* Each site's live bytes from tick to tick, which page_frames.c gathers and yields as `history`. */
#pragma once

#include "analyzers/core/analyzer.h"

void *page_history_start(struct analysis *analysis);
void page_history_changed(void *state, const struct replay *replay, const struct change *change);

/* Ends the history. By site, the most that it held at any tick. Free it. */
uint64_t *page_history_close(void *state, const struct replay *replay);
/* Once it is closed and the analysis has its `nodes`. */
void page_history_add_table(void *state, struct analysis *analysis);
