/* The parts of a trace. Each observes the replay, and writes its events when it knows them. */
#pragma once

#include "output/export/trace_events.h"

struct trace_part {
    void *(*start)(struct trace *trace);
    /* These three are optional. See struct observer. The last two ignore the window. */
    void (*changed)(void *state, const struct replay *replay, const struct change *change);
    void (*record)(void *state, const struct replay *replay, const struct record *record);
    void (*step_ended)(void *state, const struct replay *replay, uint32_t image, uint32_t step);
    /* When the image ends, or else the session does. */
    void (*image_ended)(void *state, uint32_t image);
};

extern const struct trace_part trace_counters, trace_activity;

/* The report's leaks, as slices from when their stack last held nothing. Before the first record.
 */
GArray *trace_leaks_start(struct trace *trace);
/* Once the catalog is final, with what that returned. */
void trace_leaks_put(struct trace *trace, GArray *held_since);
