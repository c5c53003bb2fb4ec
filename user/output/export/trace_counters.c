/* A trace's counters: each ledger's bytes with its peak, and each process's RSS. */
#include "analyzers/core/describe.h"
#include "output/export/curve.h"
#include "output/export/trace_parts.h"

#define MAX_POINTS 20000

struct ledger_curves {
    struct curve live, small, reserved; /* `small` is a part of `live` */
};

struct counters {
    struct trace *trace;
    GArray *ledgers;  /* struct ledger_curves */
    GArray *resident; /* struct curve, by image */
};

static void clear_ledger(void *pointer)
{
    struct ledger_curves *curves = pointer;
    curve_clear(&curves->live);
    curve_clear(&curves->small);
    curve_clear(&curves->reserved);
}

static void *start(struct trace *trace)
{
    struct analysis *analysis = trace->analysis;
    return ANALYSIS_COPY(
        analysis, (struct counters){
                      trace, analysis_slots(analysis, sizeof(struct ledger_curves), clear_ledger),
                      analysis_slots(analysis, sizeof(struct curve), (GDestroyNotify)curve_clear)});
}

static struct ledger_curves *curves_of(struct counters *counters, uint32_t ledger)
{
    return SLOT(counters->ledgers, struct ledger_curves, ledger);
}

static void add_points(struct counters *counters, const struct ledger *ledger, bool has_small)
{
    struct ledger_curves *curves = curves_of(counters, ledger->id);
    uint64_t time = counters->trace->replay->time;
    curve_add(&curves->live, MAX_POINTS, time, ledger->usage.live_bytes);
    if (has_small)
        curve_add(&curves->small, MAX_POINTS, time, ledger->estimated_bytes);
}

static void changed(void *state, const struct replay *replay, const struct change *change)
{
    if (!replay_is_in_checkpoint(replay))
        add_points(state, change->ledger, site_is_sampled(change->site));
}

/* The last reading before the window is the first point in it. */
static void add_reading(struct curve *curve, const struct replay *replay, uint64_t bytes)
{
    if (replay->time < replay->window.from)
        curve_clear(curve);
    if (replay->time <= replay->window.to)
        curve_add(curve, MAX_POINTS, MAX(replay->time, replay->window.from), bytes);
}

static void note_record(void *state, const struct replay *replay, const struct record *record)
{
    struct counters *counters = state;
    const struct ledger *settled = replay_settled_ledger(replay, record);
    if (settled && !replay->window.from)
        add_points(counters, settled,
                   settled->estimated_bytes || curves_of(counters, settled->id)->small.added);
    if (record->kind == RECORD_RESERVE)
        add_reading(&curves_of(counters, record->reserve.ledger)->reserved, replay,
                    record->reserve.bytes);
    if (record->kind == RECORD_PROCESS_MEMORY && record->process_memory.rss)
        add_reading(SLOT(counters->resident, struct curve, record->process_memory.image), replay,
                    record->process_memory.rss);
}

/* Returns the time of the peak. */
static uint64_t put_curve(struct trace *trace, uint32_t image, const char *title,
                          const char *suffix, const struct curve *curve)
{
    if (!curve->added)
        return 0;
    g_autofree char *name = g_strconcat(title, suffix, NULL);
    unsigned peak;
    g_autoptr(GArray) points = curve_points(curve, &peak);
    unsigned last = points->len - 1;
    uint64_t earliest = 0, peak_time = 0;
    /* The last value is repeated at the end, for viewers that draw no further than a point. */
    for (unsigned i = 0; i <= last + 1; i++) {
        const struct series_point *point =
            &g_array_index(points, struct series_point, MIN(i, last));
        /* Points that share a microsecond are set a nanosecond apart, or one would hide another. */
        uint64_t time =
            MAX(i <= last ? point->time : replay_image_end(trace->replay, image), earliest);
        trace_put(trace,
                  (struct trace_event){PHASE_COUNTER, "memory", name, image, .time = time,
                                       .args = args_add_number(NULL, "bytes", point->bytes)});
        peak_time = i == peak ? time : peak_time;
        earliest = time + 1;
    }
    return peak_time;
}

static void put_ledger(struct trace *trace, const struct ledger *ledger,
                       struct ledger_curves *curves)
{
    g_autofree char *title = describe_total(ledger->total),
                    *peak = g_strconcat("peak of ", title, NULL);
    const struct usage *usage = &ledger->usage;
    uint64_t time = put_curve(trace, ledger->image, title, "", &curves->live);
    put_curve(trace, ledger->image, title,
              usage_is_estimated(usage) ? " small blocks (estimated)" : " small blocks",
              &curves->small);
    put_curve(trace, ledger->image, title, " reserved", &curves->reserved);
    if (!usage->peak_bytes)
        return;
    json_object *args = args_add_number(NULL, "bytes", usage->peak_bytes);
    if (usage_is_estimated(usage))
        args_add_number(args, "margin", usage_margin(usage, usage->peak_variance));
    trace_put(trace, (struct trace_event){PHASE_INSTANT, "peak", peak, ledger->image, .time = time,
                                          .args = args});
}

static void image_ended(void *state, uint32_t image)
{
    struct counters *counters = state;
    struct trace *trace = counters->trace;
    for (const struct ledger *ledger = replay_first_ledger(trace->replay, image); ledger;
         ledger = ledger->next_of_image) {
        if (choice_has_ledger(trace->choice, trace->replay, ledger))
            put_ledger(trace, ledger, curves_of(counters, ledger->id));
        clear_ledger(curves_of(counters, ledger->id));
    }
    struct curve *resident = SLOT(counters->resident, struct curve, image);
    put_curve(trace, image, "RSS", "", resident);
    curve_clear(resident);
}

const struct trace_part trace_counters = {
    .start = start, .changed = changed, .record = note_record, .image_ended = image_ended};
