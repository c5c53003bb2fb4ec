/* The parts of a trace. Each observes the replay, and writes its events when it knows them. */
#pragma once

#include "output/export/trace_events.h"

struct trace_part {
    void *(*start)(struct trace *trace);
    /* These three are optional. See struct observer. */
    void (*changed)(void *state, const struct replay *replay, const struct change *change);
    void (*record)(void *state, const struct replay *replay, const struct record *record);
    void (*step_ended)(void *state, const struct replay *replay, uint32_t image, uint32_t step);
    /* When the image ends, or else the session does. */
    void (*image_ended)(void *state, uint32_t image);
    void (*stop)(void *state);
};

extern const struct trace_part trace_counters, trace_activity;

/* The report's leaks, as slices from when their stack last held nothing. */
struct trace_leaks;

/* Before the first record is fed. */
struct trace_leaks *trace_leaks_start(struct replay *replay);
/* Once the catalog is final. */
void trace_leaks_put(struct trace_leaks *leaks, struct trace *trace);
void trace_leaks_free(struct trace_leaks *leaks);
DEFINE_OWNED(trace_leaks, trace_leaks_free)
