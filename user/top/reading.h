/* What the ledgers and their stacks hold at one moment, and how fast that changes. */
#pragma once

#include "replay/call_stacks.h"
#include "replay/live.h"

/* A ledger, or one layer and device over all processes. */
struct scope {
    const struct total *total; /* only to tell scopes apart */
    uint32_t ledger;           /* 0 for all */
    enum layer layer;
    const char *device, *process;
    uint32_t pid;
    uint64_t live, small, peak, rss; /* `small` is the part of `live` under the threshold */
    uint64_t rate;                   /* bytes allocated a second */
    bool is_estimated, rate_is_estimated;
};

/* The sites of one ledger that print as the same stack. */
struct stack_reading {
    const struct total *total;
    uint32_t ledger, site, stack, pid;
    enum layer layer;
    struct amount live;
    uint64_t rate;   /* bytes allocated a second */
    uint64_t growth; /* of the live bytes, a second; 0 unless the verdict is "growing" */
    bool is_estimated;
    bool backs_heap; /* these mappings are the allocator's, whoever made it ask for them */
};

struct reading {
    uint64_t time, lost_events, rss;
    const char *program, *engine;
    uint32_t pid, process_count;
    bool is_attached, has_gap, is_paused;
    bool is_last;   /* no process is traced any longer, and these are the figures that they left */
    GArray *scopes; /* each total comes before its ledgers; a ledger that is alone has none */
    GArray *stacks;

    struct live_replay *live;
    struct call_stacks *names;
};

/* Remembers the earlier readings that rates are measured from. */
struct meter;

struct meter *meter_new(struct live_replay *live, const struct frame_rules *frame_rules);
void meter_free(struct meter *meter);

/* A reading needs no lock, and lasts no longer than the live replay. */
struct reading *meter_read(struct meter *meter);
void reading_free(struct reading *reading);
DEFINE_OWNED(reading, reading_free)

/* Of struct printed_frame. Unref it. */
GArray *reading_frames(const struct reading *reading, const struct stack_reading *stack);

static inline bool scope_holds(const struct scope *scope, const struct stack_reading *stack)
{
    return scope->total == stack->total && (!scope->ledger || scope->ledger == stack->ledger);
}
