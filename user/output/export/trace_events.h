/* Writes the events of a Chrome trace, one at a time, as they are known. */
#pragma once

#include <json-c/json.h>

#include "analyzers/core/analyzer.h"
#include "output/export/choice.h"

struct trace {
    FILE *stream;
    const struct replay *replay;
    const struct choice *choice;
    struct analysis *analysis; /* it also releases the state of the trace's parts */
    uint64_t event_count;
    uint32_t lane_count;
};

enum trace_phase {
    PHASE_SLICE = 'X',
    PHASE_INSTANT = 'i', /* of the whole process, if it has no thread */
    PHASE_COUNTER = 'C',
    PHASE_ASYNC_BEGIN = 'b',
    PHASE_ASYNC_END = 'e',
    PHASE_METADATA = 'M',
};

/* The slices of a thread must nest, or Perfetto drops them. */
struct trace_event {
    enum trace_phase phase;
    const char *category, *name;
    uint32_t image, thread;
    uint64_t time, end; /* in nanoseconds; the latter for a slice */
    uint64_t id;        /* pairs the two ends of an async event */
    json_object *args;  /* or NULL; it is freed */
};

void trace_begin(struct trace *trace);
/* Events of processes that were not chosen, or did not run in the window, are dropped. */
void trace_put(struct trace *trace, struct trace_event event);
/* The same for a slice or an instant that may lie outside the window. A slice is cut to fit. */
void trace_put_clipped(struct trace *trace, struct trace_event event);
/* Cuts a slice to the window. False if nothing of the event is left. */
bool trace_clip(const struct trace *trace, struct trace_event *event);
void trace_end(struct trace *trace, const GPtrArray *caveats);
/* A made-up thread of that name, for slices that would not nest with a real one's. */
uint32_t trace_add_lane(struct trace *trace, uint32_t image, const char *name);

/* Each adds to `args`, which may be NULL, and returns it. */
json_object *args_add_text(json_object *args, const char *key, const char *text);
json_object *args_add_number(json_object *args, const char *key, uint64_t number);
