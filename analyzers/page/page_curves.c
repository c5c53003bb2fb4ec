/* `ledgers` and `curves`: which ledgers the page shows, and their bytes over time. */
#include "analyzers/page/page.h"

/* Times count from the start of the report's own window. */
struct span {
    uint64_t start, least, most, last, estimated;
};

struct curve {
    struct span current;
    uint64_t current_end; /* 0 until the first change */
    uint64_t peak_time, width;
    GArray *spans; /* the earlier ones that saw a change */
};

struct standing {
    const struct ledger *ledger;
    uint32_t place; /* among those of its layer */
};

static void clear_curve(void *curve)
{
    g_clear_pointer(&((struct curve *)curve)->spans, g_array_unref);
}

static void *start(void)
{
    GArray *curves = SLOTS_NEW(struct curve);
    g_array_set_clear_func(curves, clear_curve);
    return curves;
}

static void widen(struct curve *curve, uint64_t width)
{
    struct span *spans = (struct span *)curve->spans->data;
    guint count = 0;
    for (guint i = 0; i < curve->spans->len; i++) {
        struct span span = spans[i];
        span.start -= span.start % width;
        if (count && spans[count - 1].start == span.start) {
            count--;
            span.least = MIN(span.least, spans[count].least);
            span.most = MAX(span.most, spans[count].most);
        }
        spans[count++] = span;
    }
    g_array_set_size(curve->spans, count);
    curve->width = width;
}

G_GNUC_NO_INLINE static void begin_span(struct curve *curve, uint64_t time)
{
    if (curve->spans)
        g_array_append_val(curve->spans, curve->current);
    else
        *curve = (struct curve){.width = PAGE_FIRST_WIDTH, .spans = SLOTS_NEW(struct span)};
    uint64_t width = page_widen(curve->width, time, PAGE_MAX_WINDOWS);
    if (width != curve->width)
        widen(curve, width);
    struct span *span = &curve->current;
    span->start = time - time % width;
    span->least = span->most = span->last;
    curve->current_end = span->start + MIN(width, UINT64_MAX - span->start);
}

static void changed(void *state, const struct replay *replay, const struct change *change)
{
    struct curve *curve = SLOT(state, struct curve, change->ledger->id);
    uint64_t time = change->time - replay->window.from, live = change->ledger->figures.live.bytes;
    if (time >= curve->current_end)
        begin_span(curve, time);
    struct span *span = &curve->current;
    span->least = MIN(span->least, live);
    span->most = MAX(span->most, live);
    span->last = live;
    span->estimated = change->ledger->estimated_bytes;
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
static unsigned most_windows(uint32_t rank)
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
    table_put_number(table, curve->width);
}

static void put_curve(struct table *table, uint32_t ledger, struct curve *curve, uint64_t from)
{
    g_array_append_val(curve->spans, curve->current);
    widen(curve, curve->width);
    for (guint i = 0; i < curve->spans->len; i++) {
        const struct span *span = &g_array_index(curve->spans, struct span, i);
        table_put_number(table, ledger);
        table_put_number(table, from + span->start);
        table_put_number(table, span->least);
        table_put_number(table, span->most);
        table_put_number(table, span->last);
        table_put_number(table, span->estimated);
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
        curve->width = page_width(replay, most_windows(ranks[id]));
        put_ledger(analysis, ledgers, replay_ledger(replay, id), curve);
        if (curve->spans)
            put_curve(curves, id, curve, replay->window.from);
    }
}

const struct analyzer page_curves_analyzer = {.for_page = true,
                                              .start = start,
                                              .changed = changed,
                                              .finish = finish,
                                              .stop = analyzer_free_array};
