/* Finds, among a replay's records, the events that breakpoints name. Hold the replay's lock. */
#pragma once

#include "debug/breakpoints.h"
#include "debug/event_spec.h"

struct event_matcher;

/* An event that stops the program, unless the names of its frames say otherwise. */
struct candidate {
    struct stop stop;
    uint32_t block_stack;
    bool fits; /* in all but its stack */
};

/* It must outlast the feeding of the replay. */
struct event_matcher *event_matcher_new(struct replay *replay);
void event_matcher_free(struct event_matcher *matcher);

/* `image` is the only one to look at, or 0. */
void event_matcher_add(struct event_matcher *matcher, unsigned breakpoint,
                       const struct event_spec *spec, uint32_t image);
void event_matcher_remove(struct event_matcher *matcher, const struct event_spec *spec);

/* struct candidate, since the last call. The caller frees their texts. */
GArray *event_matcher_take(struct event_matcher *matcher);
/* Once its frames are named. */
bool event_matcher_confirm(struct event_matcher *matcher, const struct candidate *candidate);
/* Whether `block` is the thread's latest from the heap, and its stack suits no breakpoint. */
bool event_matcher_passes_stack(struct event_matcher *matcher, pid_t thread, uint64_t block);
