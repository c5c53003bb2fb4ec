/* A stream of an engine's events in time order. Once added, only the recording thread uses it. */
#pragma once

#include <stdbool.h>

#include "process/native_stack.h"

struct source_event {
    uint64_t time; /* CLOCK_MONOTONIC */
    uint32_t image, thread;
    const struct event *event; /* private to the collector, with its counts within bounds */
};

struct event_source {
    /* Takes in what was sent before the round began at `horizon`. False when no more will ever
     * come. */
    bool (*refill)(struct event_source *source, uint64_t horizon);
    /* Moves `current` to the next event taken in; false, and `current.event` NULL, if none. */
    bool (*advance)(struct event_source *source);
    void (*free)(struct event_source *source);
    struct source_event current;
    uint64_t lost_events; /* since the recording last took them */
    bool is_busy;         /* at the last refill it held enough that the next should not wait */
    struct stack_memo memo;
};
