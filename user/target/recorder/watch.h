/* The recorder's side of watch_request.h. */
#pragma once

#include "abi/recorder_memory.h"

/* For an event that has just been sent, whose last frames may be Python's. */
void watch_after_event(struct recorder_thread *thread, const struct event *event,
                       uint32_t python_frames);
/* For a call of a PROBE_ANNOUNCES row. True if it was memtrace_watch() or memtrace_unwatch(). */
bool watch_take_announcement(struct recorder_thread *thread, const struct probe_row *row,
                             const uint64_t *arguments);
