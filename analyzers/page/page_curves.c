/* `ledgers` and `curves`: which ledgers the page shows, and their bytes over time. */
#include "analyzers/page/page.h"

/* Times count from the start of the report's own window. */
struct curve {
    struct series live; /* tagged with the estimated bytes */
    uint64_t peak_time;
};

struct standing {
    const struct ledger *ledger;
    uint32_t place; /* among those of its layer */
};

static void clear_curve(void *curve)
{
    series_clear(&((struct curve *)curve)->live);
}

static void *start(void)
{
    GArray *curves = SLOTS_NEW(struct curve);
    g_array_set_clear_func(curves, clear_curve);
    return curves;
}

static void changed(void *state, const struct replay *replay, const struct change *change)
{
    struct curve *curve = SLOT(state, struct curve, change->ledger->id);
    uint64_t time = change->time - replay->window.from, live = change->ledger->figures.live.bytes;
    series_add(&curve->live, (struct series_limits){PAGE_FIRST_WIDTH, PAGE_MAX_WINDOWS},
               (struct series_point){time, live, change->ledger->estimated_bytes});
    if (change->new_peak)
        curve->peak_time = time;
}

static int compare_standings(const void *left, const void *right)
{
    const struct standing *a = left, *b = right;
    return COMPARE(a->place, b->place) ?:
           COMPARE(b->ledger->figures.peak_bytes + b->ledger->estimated_bytes, a->ledger->figures.peak_bytes + a->ledger->estimated_bytes) ?:
           COMPARE(a->ledger->id, b->ledger->id);
}

/* By id, from 0. The layers take turns, as the bytes of one say nothing about another's. */
static uint32_t *rank_ledgers(const struct replay *replay)
{
    guint count = replay->ledgers->len - 1;
    g_autofree struct standing *standings = g_new0(struct standing, count + 1);
    for (guint i = 0; i < count; i++)
        standings[i].ledger = replay_ledger(replay, i + 1);
    qsort(standings, count, sizeof *standings, compare_standings);
    uint32_t places[LAYER_COUNT] = {0};
    for (guint i = 0; i < count; i++)
        standings[i].place = places[standings[i].ledger->layer]++;
    qsort(standings, count, sizeof *standings, compare_standings);
    uint32_t *ranks = g_new0(uint32_t, count + 1);
    for (guint i = 0; i < count; i++)
        ranks[standings[i].ledger->id] = i;
    return ranks;
}

/* So that the most ledgers have about 60,000 windows between them. */
static unsigned max_windows(uint32_t rank)
{
    return PAGE_MAX_WINDOWS / (rank < 12 ? 1 : rank < 40 ? 4 : 16);
}

static void put_ledger(const struct analysis *analysis, struct table *table,
                       const struct ledger *ledger, const struct curve *curve)
{
    const struct replay *replay = analysis->replay;
    uint64_t from = replay->window.from, end = MAX(from, replay_image_end(replay, ledger->image));
    table_put_number(table, ledger->id);
    table_put_number(table, ledger->image);
    analysis_put_ledger(analysis, table, ledger);
    table_put_number(table,
                     CLAMP(catalog_image(&replay->catalog, ledger->image)->start_time, from, end));
    table_put_number(table, end);
    table_put_number(table, ledger->figures.peak_bytes);
    table_put_number(table, from + curve->peak_time);
    table_put_number(table, ledger->figures.live.bytes);
    table_put_number(table, ledger->estimated_bytes);
    table_put_number(table, ledger->figures.allocated.bytes);
    table_put_number(table, curve->live.width);
}

static void put_curve(struct table *table, uint32_t ledger, const struct series *live,
                      uint64_t from)
{
    for (unsigned i = 0; i < series_length(live); i++) {
        const struct series_window *window = series_window(live, i);
        struct series_range range = series_range(live, i);
        table_put_number(table, ledger);
        table_put_number(table, from + window->start);
        table_put_number(table, range.least);
        table_put_number(table, range.most);
        table_put_number(table, window->last.bytes);
        table_put_number(table, window->last.tag);
    }
}

static void finish(void *state, struct analysis *analysis)
{
    const struct replay *replay = analysis->replay;
    struct table *ledgers = analysis_add_table(analysis, "ledgers", TABLE_ROWS);
    table_add_columns(ledgers, "ledger", "image", "process", "pid", "layer", "device", "start",
                      "end", "peak", "peak time", "live", "estimated", "allocated", "window", NULL);
    struct table *curves = analysis_add_table(analysis, "curves", TABLE_ROWS);
    table_add_columns(curves, "ledger", "time", "least", "most", "last", "estimated", NULL);
    g_autofree uint32_t *ranks = rank_ledgers(replay);
    analysis->on_page = g_new0(bool, replay->ledgers->len);
    for (guint id = 1; id < replay->ledgers->len; id++) {
        if (ranks[id] >= PAGE_MAX_LEDGERS) {
            ledgers->omitted++;
            continue;
        }
        analysis->on_page[id] = true;
        struct curve *curve = SLOT(state, struct curve, id);
        series_widen(&curve->live, page_width(replay, max_windows(ranks[id])));
        put_ledger(analysis, ledgers, replay_ledger(replay, id), curve);
        put_curve(curves, id, &curve->live, replay->window.from);
    }
}

const struct analyzer page_curves_analyzer = {.for_page = true,
                                              .start = start,
                                              .changed = changed,
                                              .finish = finish,
                                              .stop = analyzer_free_array};
