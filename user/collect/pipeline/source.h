/* A stream of an engine's events in time order. Once added, only the recording thread uses it. */
#pragma once

#include <stdbool.h>

#include "abi/event.h"

/* The session's stacks for each depth of the last stack from a source, outermost first. */
struct stack_memo {
    uint32_t depth;
    uint32_t stacks[MAX_FRAMES + 1]; /* [0] is the root */
    uint64_t ips[MAX_FRAMES]; /* its native frames; in an image with Python, all that is kept */
};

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
