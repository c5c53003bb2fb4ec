/* TIMELINE: each ledger's least and most bytes in every window. */
#include "analyzers/core/analyzer.h"

#include "analyzers/core/series.h"

static const struct series_limits LIMITS = {125 * NS_PER_US, 100};

static void *start(struct analysis *analysis)
{
    return ANALYSIS_KEEP(analysis, series_slots_new(), g_array_unref);
}

/* Times count from the start of the report's own window. */
static void changed(void *state, const struct replay *replay, const struct change *change)
{
    if (!site_is_sampled(change->site))
        series_add(SLOT(state, struct series, change->ledger->id), LIMITS,
                   (struct series_point){.time = change->time - replay->window.from,
                                         .bytes = change->ledger->figures.live.bytes});
}

static void put_ledger(struct analysis *analysis, struct table *table, const struct ledger *ledger,
                       struct series *series)
{
    const struct replay *replay = analysis->replay;
    uint64_t from = replay->window.from, end = MAX(from, replay_image_end(replay, ledger->image));
    /* One width for all ledgers, so that their windows line up. */
    series_widen(series, series_width(LIMITS, replay_end(replay) - from));
    uint64_t width = series->width, live = 0;
    uint64_t last = (end - from) / width;
    unsigned next = 0;
    for (uint64_t i = series_window(series, 0)->start / width; i <= last; i++) {
        struct series_range range = {live, live};
        if (next < series_length(series) && series_window(series, next)->start == i * width) {
            range = series_range(series, next);
            live = series_window(series, next++)->last.bytes;
        }
        analysis_put_ledger(analysis, table, ledger);
        table_put_numbers(table, from + i * width, MIN(from + (i + 1) * width, end), range.least,
                          range.most);
    }
}

static void tabulate(void *state, struct analysis *analysis)
{
    struct table *table = tables_add(analysis->tables, "TIMELINE", LEDGER_COLUMNS, "START (ns)",
                                     "END (ns)", "LEAST BYTES", "MOST BYTES");
    for (guint id = 1; id < analysis->replay->ledgers->len; id++) {
        struct series *series = SLOT(state, struct series, id);
        if (series_length(series))
            put_ledger(analysis, table, replay_ledger(analysis->replay, id), series);
    }
}

const struct analyzer timeline_analyzer = {
    .start = start, .changed = changed, .tabulate = tabulate};
