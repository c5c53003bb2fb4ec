/*
 * Which images are being recorded now: those that have not been told to stop, and are in one of
 * --steps. Each change becomes a RECORD_PAUSE. On the recording thread.
 */
#pragma once

#include "collect/ledgers/record_sink.h"
#include "collect/options/options.h"

struct gate;

struct gate *gate_new(struct journal *journal, const struct collect_options *options);
/* Notes what was left out, and frees `gate`. */
void gate_finish(struct gate *gate);

/* Each start and end of an image and each mark, once written. `text` is the mark's, or NULL. */
void gate_feed(struct gate *gate, const struct record *record, const char *text);
/* memtrace_start() and memtrace_stop(), which hold for the image's descendants too. */
void gate_switch(struct gate *gate, uint32_t image, bool is_started);
bool gate_is_paused(const struct gate *gate, uint32_t image);
