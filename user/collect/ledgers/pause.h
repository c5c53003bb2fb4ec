/*
 * Which images are being recorded now: those that have not been told to stop, and are in one of
 * --steps. Each change becomes a RECORD_PAUSE. On the recording thread.
 *
 * A pause is applied here and not in the process, as releases, contexts and steps must be followed
 * through it. So it makes the session smaller, and the program no faster.
 */
#pragma once

#include "collect/ledgers/record_sink.h"
#include "collect/options/options.h"

struct pause_state;

struct pause_state *pause_state_new(struct record_sink *sink,
                                    const struct collect_options *options);
/* Notes what was left out, and frees `gate`. */
void pause_finish(struct pause_state *state);

/* Each start and end of an image and each mark, once written. `text` is the mark's, or NULL. */
void pause_feed(struct pause_state *state, const struct record *record, const char *text);
/* memtrace_start() and memtrace_stop(), which hold for the image's descendants too. */
void pause_switch(struct pause_state *state, uint32_t image, bool is_started);
/* Whether the image is paused. It is kept up to date until the image ends. */
const bool *pause_flag(const struct pause_state *state, uint32_t image);
bool pause_was_ever_on(const struct pause_state *state, uint32_t image);
