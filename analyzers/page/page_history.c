/* Only net changes are kept, so a stack whose blocks come and go within a tick costs nothing. */
#include "analyzers/page/page_history.h"

#include "analyzers/page/page.h"

#define MAX_ROWS 120000 /* more than two for each node, which it cannot go below */
#define FIRST_TOLERANCE 1e-7

/* In the tick that ends at `tick` widths from the start. Changes are in two's complement. */
struct entry {
    uint32_t owner, tick; /* a site, and in the end a node */
    uint64_t change;
};

struct pending {
    uint64_t change;
    bool is_listed;
};

struct history {
    uint64_t width, tick_end;
    uint32_t tick;
    GArray *pending; /* by site */
    GArray *listed;  /* the sites that have changed in this tick */
    GArray *log;     /* in the order of ticks */
};

void *page_history_start(struct analysis *analysis)
{
    return ANALYSIS_COPY(analysis,
                         (struct history){PAGE_FIRST_WIDTH,
                                          .pending = ANALYSIS_SLOTS(analysis, struct pending),
                                          .listed = ANALYSIS_SLOTS(analysis, uint32_t),
                                          .log = ANALYSIS_SLOTS(analysis, struct entry)});
}

static inline void add_change(struct history *history, uint32_t owner, uint64_t change)
{
    struct pending *pending = SLOT(history->pending, struct pending, owner);
    pending->change += change;
    if (!pending->is_listed) {
        pending->is_listed = true;
        g_array_append_vals(history->listed, &(uint32_t){owner}, 1);
    }
}

static void end_tick(struct history *history)
{
    for (guint i = 0; i < history->listed->len; i++) {
        uint32_t owner = g_array_index(history->listed, uint32_t, i);
        struct pending *pending = SLOT(history->pending, struct pending, owner);
        if (pending->change)
            g_array_append_vals(history->log,
                                &(struct entry){owner, history->tick, pending->change}, 1);
        *pending = (struct pending){0};
    }
    g_array_set_size(history->listed, 0);
}

/* Sums the log anew, in ticks of `width`. With `owners`, under those; 0 there drops an entry. */
static void regroup(struct history *history, uint64_t width, const uint32_t *owners)
{
    gsize length;
    g_autofree struct entry *old = g_array_steal(history->log, &length);
    uint64_t merged = width / history->width;
    for (gsize i = 0; i < length; i++) {
        const struct entry *entry = &old[i];
        uint32_t tick = (entry->tick + merged - 1) / merged;
        if (tick != history->tick)
            end_tick(history);
        history->tick = tick;
        if (!owners || owners[entry->owner])
            add_change(history, owners ? owners[entry->owner] : entry->owner, entry->change);
    }
    end_tick(history);
    history->width = width;
}

G_GNUC_NO_INLINE static void begin_tick(struct history *history, uint64_t time)
{
    end_tick(history);
    uint64_t width = series_width((struct series_limits){PAGE_FIRST_WIDTH, PAGE_MAX_TICKS}, time);
    if (width > history->width)
        regroup(history, width, NULL);
    history->tick = time / width + 1;
    history->tick_end = history->tick * width;
}

void page_history_changed(void *state, const struct replay *replay, const struct change *change)
{
    struct history *history = state;
    if (change->time - replay->window.from >= history->tick_end)
        begin_tick(history, change->time - replay->window.from);
    add_change(history, change->block->site, change->site->live.bytes - change->site_before.bytes);
}

uint64_t *page_history_close(void *state, const struct replay *replay)
{
    struct history *history = state;
    end_tick(history);
    regroup(history, page_width(replay, PAGE_MAX_TICKS), NULL);
    g_autofree uint64_t *live = g_new0(uint64_t, replay->sites->len);
    uint64_t *highest = g_new0(uint64_t, replay->sites->len);
    for (guint i = 0; i < history->log->len; i++) {
        const struct entry *entry = &g_array_index(history->log, struct entry, i);
        live[entry->owner] += entry->change;
        highest[entry->owner] = MAX(highest[entry->owner], live[entry->owner]);
    }
    return highest;
}

struct course {
    double scale; /* of its ledger */
    guint first_entry, last_entry;
    uint64_t live, told;
};

/*
 * Returns how many rows there are if a node's change waits until it is more than `tolerance` of its
 * ledger's scale. Its first and last values are always exact, or small steady stacks would seem
 * to grow at the end. With no `table`, they are only counted.
 */
static size_t put_rows(const struct history *history, const struct replay *replay, GArray *courses,
                       double tolerance, struct table *table)
{
    for (guint node = 0; node < courses->len; node++)
        SLOT(courses, struct course, node)->live = SLOT(courses, struct course, node)->told = 0;
    size_t rows = 0;
    for (guint i = 0; i < history->log->len; i++) {
        const struct entry *entry = &g_array_index(history->log, struct entry, i);
        struct course *course = SLOT(courses, struct course, entry->owner);
        course->live += entry->change;
        bool is_exact = i == course->first_entry || i == course->last_entry;
        if ((double)magnitude(course->live - course->told) <=
            (is_exact ? 0 : tolerance * course->scale))
            continue;
        course->told = course->live;
        rows++;
        if (!table)
            continue;
        table_put_numbers(table, entry->owner,
                          replay->window.from +
                              MIN(entry->tick * history->width, page_duration(replay)),
                          course->live);
    }
    return rows;
}

void page_history_add_table(void *state, struct analysis *analysis)
{
    struct history *history = state;
    const struct replay *replay = analysis->replay;
    regroup(history, history->width, analysis->nodes);
    g_autoptr(GArray) courses = SLOTS_NEW(struct course);
    for (guint site = 1; site < replay->sites->len; site++) {
        const struct ledger *ledger = replay_ledger(replay, replay_site(replay, site)->ledger);
        SLOT(courses, struct course, analysis->nodes[site])->scale =
            (double)ledger->usage.peak_bytes + 1;
    }
    for (guint i = 0; i < history->log->len; i++)
        SLOT(courses, struct course, g_array_index(history->log, struct entry, i).owner)
            ->last_entry = i;
    for (guint i = history->log->len; i-- > 0;)
        SLOT(courses, struct course, g_array_index(history->log, struct entry, i).owner)
            ->first_entry = i;

    double tolerance = 0;
    while (put_rows(history, replay, courses, tolerance, NULL) > MAX_ROWS)
        tolerance = MAX(2 * tolerance, FIRST_TOLERANCE);
    struct table *table = tables_add(analysis->tables, "history", "node", "time", "bytes");
    table->omitted = history->log->len - put_rows(history, replay, courses, tolerance, table);
}
