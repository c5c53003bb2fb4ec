/* `ledgers` and `curves`: the ledgers on the page, and their bytes over time. */
#include "analyzers/page/page.h"
#include "analyzers/snapshot/losses.h"

/* Times count from `origin`, so that a brief process has narrow windows. */
struct curve {
    uint64_t origin;
    struct series live;
    uint64_t peak_time;
};

struct ranked_ledger {
    const struct ledger *ledger;
    uint32_t place; /* among those of its layer */
};

static void clear_curve(void *curve)
{
    series_clear(&((struct curve *)curve)->live);
}

static void *start(struct analysis *analysis)
{
    return analysis_slots(analysis, sizeof(struct curve), clear_curve);
}

static uint64_t start_of(const struct replay *replay, const struct ledger *ledger)
{
    return MAX(catalog_image(&replay->catalog, ledger->image)->start_time, replay->window.from);
}

static struct curve *curve_of(GArray *curves, const struct replay *replay,
                              const struct ledger *ledger)
{
    struct curve *curve = SLOT(curves, struct curve, ledger->id);
    if (!curve->live.windows)
        curve->origin = MIN(start_of(replay, ledger), replay->time);
    return curve;
}

static void add_point(struct curve *curve, const struct replay *replay, const struct ledger *ledger)
{
    series_add(
        &curve->live, (struct series_limits){PAGE_FIRST_WIDTH, PAGE_MAX_WINDOWS},
        (struct series_point){excess(replay->time, curve->origin), ledger->usage.live_bytes, 0});
}

static void changed(void *state, const struct replay *replay, const struct change *change)
{
    struct curve *curve = curve_of(state, replay, change->ledger);
    if (!replay_is_in_checkpoint(replay))
        add_point(curve, replay, change->ledger);
    if (change->new_peak)
        curve->peak_time = excess(change->time, curve->origin);
}

static void note_record(void *state, const struct replay *replay, const struct record *record)
{
    const struct ledger *ledger = replay_settled_ledger(replay, record);
    if (ledger)
        add_point(curve_of(state, replay, ledger), replay, ledger);
}

static uint64_t deadline(void *state, G_GNUC_UNUSED const struct replay *replay,
                         const struct ledger *ledger)
{
    const struct curve *curve = SLOT(state, struct curve, ledger->id);
    return curve->origin + curve->live.end;
}

static void batch_changed(void *state, G_GNUC_UNUSED const struct replay *replay,
                          const struct change_batch *batch)
{
    struct curve *curve = SLOT(state, struct curve, batch->ledger->id);
    series_add_range(&curve->live, batch->ledger->usage.live_bytes, batch->below, batch->above);
    if (batch->new_peak)
        curve->peak_time = excess(batch->top_time, curve->origin);
}

static const struct batch_observer BATCHES = {deadline, batch_changed};

static int compare_ledgers(const void *left, const void *right)
{
    const struct ranked_ledger *a = left, *b = right;
    return COMPARE(a->place, b->place) ?:
           COMPARE(b->ledger->usage.peak_bytes, a->ledger->usage.peak_bytes) ?:
           COMPARE(a->ledger->id, b->ledger->id);
}

/* By id, from 0. The layers take turns, as the bytes of one say nothing about another's. */
static uint32_t *rank_ledgers(const struct replay *replay)
{
    guint count = replay->ledgers->len - 1;
    g_autofree struct ranked_ledger *ranked = g_new0(struct ranked_ledger, count + 1);
    for (guint i = 0; i < count; i++)
        ranked[i].ledger = replay_ledger(replay, i + 1);
    qsort(ranked, count, sizeof *ranked, compare_ledgers);
    uint32_t places[LAYER_COUNT] = {0};
    for (guint i = 0; i < count; i++)
        ranked[i].place = places[ranked[i].ledger->layer]++;
    qsort(ranked, count, sizeof *ranked, compare_ledgers);
    uint32_t *ranks = g_new0(uint32_t, count + 1);
    for (guint i = 0; i < count; i++)
        ranks[ranked[i].ledger->id] = i;
    return ranks;
}

/* So that the most ledgers have about 90,000 windows between them. */
static unsigned max_windows(uint32_t rank)
{
    return PAGE_MAX_WINDOWS / (rank < 12 ? 1 : rank < 40 ? 4 : rank < 200 ? 16 : 250);
}

static void put_ledger(const struct analysis *analysis, struct table *table,
                       const struct ledger *ledger, const struct curve *curve, uint64_t end)
{
    const struct usage *usage = &ledger->usage;
    table_put_numbers(table, ledger->id, ledger->image);
    analysis_put_ledger(analysis, table, ledger);
    table_put_numbers(table, curve->origin, end, usage->peak_bytes,
                      curve->origin + curve->peak_time, usage->live_bytes, usage->allocated_bytes,
                      curve->live.width, usage_margin(usage, usage->peak_variance),
                      usage_margin(usage, usage->live_variance));
    table_put_number(table, round_bytes(usage->allocated_blocks));
    uint64_t lost;
    bool is_known = ledger_lost_bytes(analysis, ledger, &lost);
    table_put_if(table, is_known, lost);
}

static void put_curve(struct table *table, uint32_t ledger, const struct series *live,
                      uint64_t from)
{
    for (unsigned i = 0; i < series_length(live); i++) {
        const struct series_window *window = series_window(live, i);
        struct series_range range = series_range(live, i);
        table_put_numbers(table, ledger, from + window->start, range.least, range.most,
                          window->last.bytes);
    }
}

static void tabulate(void *state, struct analysis *analysis)
{
    const struct replay *replay = analysis->replay;
    struct table *ledgers =
        tables_add(analysis->tables, "ledgers", "ledger", "image", "process", "pid", "layer",
                   "device", "start", "end", "peak", "peak time", "live", "allocated", "window",
                   "peak margin", "live margin", "count", "lost");
    struct table *curves =
        tables_add(analysis->tables, "curves", "ledger", "time", "least", "most", "last");
    g_autofree uint32_t *ranks = rank_ledgers(replay);
    for (guint id = 1; id < replay->ledgers->len; id++) {
        const struct ledger *ledger = replay_ledger(replay, id);
        if (!page_has(analysis, ledger))
            continue;
        struct curve *curve = SLOT(state, struct curve, id);
        uint64_t end = MAX(replay->window.from, replay_image_end(replay, ledger->image));
        if (!curve->live.windows)
            curve->origin = MIN(start_of(replay, ledger), end);
        series_widen(&curve->live,
                     series_width((struct series_limits){PAGE_FIRST_WIDTH, max_windows(ranks[id])},
                                  excess(end, curve->origin)));
        put_ledger(analysis, ledgers, ledger, curve, end);
        put_curve(curves, id, &curve->live, curve->origin);
    }
}

const struct analyzer page_curves_analyzer = {.for_page = true,
                                              .start = start,
                                              .changed = changed,
                                              .record = note_record,
                                              .batches = &BATCHES,
                                              .takes_levels = true,
                                              .tabulate = tabulate};
