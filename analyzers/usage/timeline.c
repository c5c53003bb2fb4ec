/* TIMELINE: each ledger's least and most bytes in every window. */
#include "analyzers/core/analyzer.h"

#include "analyzers/core/series.h"

static const struct series_limits LIMITS = {125 * NS_PER_US, 100};

struct timeline {
    struct series exact, total;
};

static void clear_timeline(void *pointer)
{
    struct timeline *timeline = pointer;
    series_clear(&timeline->exact);
    series_clear(&timeline->total);
}

static void *start(struct analysis *analysis)
{
    return analysis_slots(analysis, sizeof(struct timeline), clear_timeline);
}

/* Times count from the start of the report's own window. */
static void add_points(GArray *timelines, const struct replay *replay, const struct ledger *ledger,
                       bool has_exact)
{
    struct timeline *timeline = SLOT(timelines, struct timeline, ledger->id);
    uint64_t time = replay->time - replay->window.from;
    series_add(&timeline->total, LIMITS, (struct series_point){time, ledger->usage.live_bytes, 0});
    if (has_exact)
        series_add(&timeline->exact, LIMITS,
                   (struct series_point){time, ledger->figures.live.bytes, 0});
}

static void changed(void *state, const struct replay *replay, const struct change *change)
{
    if (!replay_is_in_checkpoint(replay))
        add_points(state, replay, change->ledger, !site_is_sampled(change->site));
}

static void note_record(void *state, const struct replay *replay, const struct record *record)
{
    const struct ledger *ledger = replay_settled_ledger(replay, record);
    if (ledger)
        add_points(state, replay, ledger, true);
}

static uint64_t deadline(void *state, const struct replay *replay, const struct ledger *ledger)
{
    const struct timeline *timeline = SLOT(state, struct timeline, ledger->id);
    return replay->window.from + MIN(timeline->exact.end, timeline->total.end);
}

static void batch_changed(void *state, G_GNUC_UNUSED const struct replay *replay,
                          const struct change_batch *batch)
{
    const struct ledger *ledger = batch->ledger;
    struct timeline *timeline = SLOT(state, struct timeline, ledger->id);
    series_add_range(&timeline->total, ledger->usage.live_bytes, batch->below, batch->above);
    series_add_range(&timeline->exact, ledger->figures.live.bytes, batch->below, batch->above);
}

static const struct batch_observer BATCHES = {deadline, batch_changed};

/* Puts the range of the window that begins at `start`, and moves `next` past that window. */
static void put_range(struct table *table, const struct series *series, unsigned *next,
                      uint64_t start)
{
    uint64_t live = *next ? series_window(series, *next - 1)->last.bytes : 0;
    struct series_range range = {live, live};
    if (*next < series_length(series) && series_window(series, *next)->start == start)
        range = series_range(series, (*next)++);
    table_put_numbers(table, range.least, range.most);
}

static void put_ledger(struct analysis *analysis, struct table *table, const struct ledger *ledger,
                       struct timeline *timeline)
{
    const struct replay *replay = analysis->replay;
    uint64_t from = replay->window.from, end = MAX(from, replay_image_end(replay, ledger->image));
    /* One width for all ledgers, so that their windows line up. */
    uint64_t width = series_width(LIMITS, replay_end(replay) - from);
    series_widen(&timeline->exact, width);
    series_widen(&timeline->total, width);
    uint64_t last = (end - from) / width;
    unsigned next_exact = 0, next_total = 0;
    for (uint64_t i = series_window(&timeline->total, 0)->start / width; i <= last; i++) {
        analysis_put_ledger(analysis, table, ledger);
        table_put_numbers(table, from + i * width, MIN(from + (i + 1) * width, end));
        put_range(table, &timeline->exact, &next_exact, i * width);
        put_range(table, &timeline->total, &next_total, i * width);
        table_put_flag(table, usage_is_estimated(&ledger->usage));
    }
}

static void tabulate(void *state, struct analysis *analysis)
{
    struct table *table = tables_add(analysis->tables, "TIMELINE", LEDGER_COLUMNS, "START (ns)",
                                     "END (ns)", "LEAST BYTES", "MOST BYTES", "TOTAL LEAST BYTES",
                                     "TOTAL MOST BYTES", "ESTIMATED");
    for (guint id = 1; id < analysis->replay->ledgers->len; id++) {
        struct timeline *timeline = SLOT(state, struct timeline, id);
        if (series_length(&timeline->total))
            put_ledger(analysis, table, replay_ledger(analysis->replay, id), timeline);
    }
}

const struct analyzer timeline_analyzer = {.start = start,
                                           .changed = changed,
                                           .record = note_record,
                                           .batches = &BATCHES,
                                           .tabulate = tabulate};
