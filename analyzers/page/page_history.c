/* Only net changes are kept, so a stack whose blocks come and go between two moments costs nothing.
 */
#include "analyzers/page/page_history.h"

#include "analyzers/page/page.h"

#define MAX_ROWS 120000 /* more than two for each node, which it cannot go below */
#define FIRST_TOLERANCE 1e-7

/*
 * Since the start of the tick that ends at `tick` widths: the change until the ledger's top, and
 * until the end. Changes are in two's complement.
 */
struct entry {
    uint32_t owner, tick;
    uint64_t to_top, to_end;
};

/* A ledger's first maximum in a tick. */
struct top {
    uint32_t ledger, tick;
    uint64_t time, bytes;
};

struct pending {
    uint64_t to_top, to_end;
    uint64_t top_mark; /* names the top that `to_top` is for, which the next change updates */
    uint32_t ledger;   /* 0 while it is not listed */
};

struct history {
    uint64_t width, tick_end;
    uint32_t tick;
    GArray *pending;    /* by owner */
    GArray *listed;     /* the owners that have changed in this tick */
    GArray *log, *tops; /* in the order of ticks */
    GArray *latest;     /* struct top, by ledger */
    GArray *topped;     /* the ledgers that have changed in this tick */
};

void *page_history_start(struct analysis *analysis)
{
    return ANALYSIS_COPY(analysis,
                         (struct history){PAGE_FIRST_WIDTH,
                                          .pending = ANALYSIS_SLOTS(analysis, struct pending),
                                          .listed = ANALYSIS_SLOTS(analysis, uint32_t),
                                          .log = ANALYSIS_SLOTS(analysis, struct entry),
                                          .tops = ANALYSIS_SLOTS(analysis, struct top),
                                          .latest = ANALYSIS_SLOTS(analysis, struct top),
                                          .topped = ANALYSIS_SLOTS(analysis, uint32_t)});
}

static inline struct top *top_of(struct history *history, uint32_t ledger)
{
    return SLOT(history->latest, struct top, ledger);
}

static inline void offer_top(struct history *history, struct top offered)
{
    struct top *top = top_of(history, offered.ledger);
    if (top->ledger && offered.bytes <= top->bytes)
        return;
    if (!top->ledger)
        g_array_append_vals(history->topped, &(uint32_t){offered.ledger}, 1);
    *top = offered;
}

static inline struct pending *pending_of(struct history *history, uint32_t owner, uint32_t ledger)
{
    const struct top *top = top_of(history, ledger);
    uint64_t mark = top->ledger ? top->bytes + 1 : 0;
    struct pending *pending = SLOT(history->pending, struct pending, owner);
    if (!pending->ledger) {
        *pending = (struct pending){.top_mark = mark, .ledger = ledger};
        g_array_append_vals(history->listed, &(uint32_t){owner}, 1);
    } else if (pending->top_mark != mark) {
        pending->to_top = pending->to_end;
        pending->top_mark = mark;
    }
    return pending;
}

static void end_tick(struct history *history)
{
    for (guint i = 0; i < history->listed->len; i++) {
        uint32_t owner = g_array_index(history->listed, uint32_t, i);
        struct pending *pending = SLOT(history->pending, struct pending, owner);
        pending_of(history, owner, pending->ledger);
        if (pending->to_top || pending->to_end)
            g_array_append_vals(
                history->log,
                &(struct entry){owner, history->tick, pending->to_top, pending->to_end}, 1);
        pending->ledger = 0;
    }
    for (guint i = 0; i < history->topped->len; i++) {
        struct top *top = top_of(history, g_array_index(history->topped, uint32_t, i));
        top->tick = history->tick;
        g_array_append_vals(history->tops, top, 1);
        top->ledger = 0;
    }
    g_array_set_size(history->listed, 0);
    g_array_set_size(history->topped, 0);
}

/*
 * Sums the sites of `old` into `history`, whose log is empty, in ticks of its own width. With
 * `owners`, under those; 0 there drops an entry.
 */
static void regroup(struct history *history, const struct history *old, const struct replay *replay,
                    const uint32_t *owners)
{
    uint64_t merged = history->width / old->width;
    const struct entry *entries = (const struct entry *)old->log->data;
    const struct top *tops = (const struct top *)old->tops->data;
    for (guint entry = 0, top = 0; top < old->tops->len; end_tick(history)) {
        history->tick = (tops[top].tick + merged - 1) / merged;
        uint64_t last = history->tick * merged;
        for (; top < old->tops->len && tops[top].tick <= last; top++)
            offer_top(history, tops[top]);
        for (; entry < old->log->len && entries[entry].tick <= last; entry++) {
            const struct entry *part = &entries[entry];
            if (owners && !owners[part->owner])
                continue;
            const struct top *highest = top_of(history, replay_site(replay, part->owner)->ledger);
            struct pending *sum =
                pending_of(history, owners ? owners[part->owner] : part->owner, highest->ledger);
            sum->to_end += part->to_end;
            sum->to_top += part->tick < highest->tick    ? part->to_end
                           : part->tick == highest->tick ? part->to_top
                                                         : 0;
        }
    }
}

static void widen(struct history *history, const struct replay *replay, uint64_t width)
{
    if (width <= history->width)
        return;
    g_autoptr(GArray) log = g_array_copy(history->log), tops = g_array_copy(history->tops);
    struct history old = {history->width, .log = log, .tops = tops};
    g_array_set_size(history->log, 0);
    g_array_set_size(history->tops, 0);
    history->width = width;
    regroup(history, &old, replay, NULL);
}

G_GNUC_NO_INLINE static void begin_tick(struct history *history, const struct replay *replay,
                                        uint64_t time)
{
    end_tick(history);
    widen(history, replay,
          series_width((struct series_limits){PAGE_FIRST_WIDTH, PAGE_MAX_TICKS}, time));
    history->tick = time / history->width + 1;
    history->tick_end = history->tick * history->width;
}

void page_history_changed(void *state, const struct replay *replay, const struct change *change)
{
    struct history *history = state;
    if (change->time - replay->window.from >= history->tick_end)
        begin_tick(history, replay, change->time - replay->window.from);
    const struct ledger *ledger = change->ledger;
    pending_of(history, change->block->site, ledger->id)->to_end +=
        change->site->live.bytes - change->site_before.bytes;
    offer_top(history, (struct top){ledger->id, 0, change->time, ledger->usage.live_bytes});
}

static uint64_t deadline(void *state, const struct replay *replay, const struct ledger *ledger)
{
    struct history *history = state;
    return top_of(history, ledger->id)->ledger ? replay->window.from + history->tick_end : 0;
}

static void batch_changed(void *state, const struct replay *replay,
                          const struct change_batch *batch)
{
    struct history *history = state;
    const struct ledger *ledger = batch->ledger;
    uint64_t top = ledger->usage.live_bytes + batch->above;
    bool is_new = top > top_of(history, ledger->id)->bytes;
    offer_top(history, (struct top){ledger->id, 0, batch->top_time, top});
    for (size_t i = 0; i < batch->site_count; i++) {
        const struct batch_site *site = &batch->sites[i];
        struct pending *pending = pending_of(history, site->id, ledger->id);
        if (is_new)
            pending->to_top += site->at_top.bytes - site->before.bytes;
        pending->to_end += replay_site(replay, site->id)->live.bytes - site->before.bytes;
    }
}

const struct batch_observer PAGE_HISTORY_BATCHES = {deadline, batch_changed};

uint64_t *page_history_close(void *state, const struct replay *replay)
{
    struct history *history = state;
    end_tick(history);
    widen(history, replay, page_width(replay, PAGE_MAX_TICKS));
    g_autofree uint64_t *live = g_new0(uint64_t, replay->sites->len);
    uint64_t *highest = g_new0(uint64_t, replay->sites->len);
    for (guint i = 0; i < history->log->len; i++) {
        const struct entry *entry = &g_array_index(history->log, struct entry, i);
        uint64_t *bytes = &live[entry->owner], at_top = *bytes + entry->to_top;
        *bytes += entry->to_end;
        highest[entry->owner] = MAX(highest[entry->owner], MAX(at_top, *bytes));
    }
    return highest;
}

struct course {
    const struct ledger *ledger;
    guint first_entry, last_entry;
    uint64_t live, told;
};

struct rows {
    double tolerance;
    struct table *table; /* NULL if they are only counted */
    size_t count, skipped;
};

/* A change waits until it is more than `tolerance` of the ledger's peak. */
static void put_row(struct rows *rows, uint32_t owner, struct course *course, uint64_t time,
                    uint64_t bytes, bool is_exact)
{
    if (bytes == course->told)
        return;
    double least = rows->tolerance * ((double)course->ledger->usage.peak_bytes + 1);
    if (!is_exact && (double)magnitude(bytes - course->told) <= least) {
        rows->skipped++;
        return;
    }
    course->told = bytes;
    rows->count++;
    if (rows->table)
        table_put_numbers(rows->table, owner, time, bytes);
}

/* An owner's first and last values are exact, or small steady stacks would seem to grow. */
static struct rows put_rows(const struct history *history, const struct replay *replay,
                            GArray *courses, double tolerance, struct table *table)
{
    for (guint owner = 0; owner < courses->len; owner++)
        SLOT(courses, struct course, owner)->live = SLOT(courses, struct course, owner)->told = 0;
    struct rows rows = {tolerance, .table = table};
    g_autofree uint64_t *top_times = g_new0(uint64_t, replay->ledgers->len);
    const struct top *tops = (const struct top *)history->tops->data;
    for (guint i = 0, top = 0; i < history->log->len; i++) {
        const struct entry *entry = &g_array_index(history->log, struct entry, i);
        for (; top < history->tops->len && tops[top].tick <= entry->tick; top++)
            top_times[tops[top].ledger] = tops[top].time;
        struct course *course = SLOT(courses, struct course, entry->owner);
        put_row(&rows, entry->owner, course, top_times[course->ledger->id],
                course->live + entry->to_top, false);
        course->live += entry->to_end;
        uint64_t end = MIN(entry->tick * history->width, page_duration(replay) + 1);
        put_row(&rows, entry->owner, course, replay->window.from + end, course->live,
                i == course->first_entry || i == course->last_entry);
    }
    return rows;
}

void page_history_put(void *state, const struct replay *replay, const uint32_t *owners,
                      struct table *table)
{
    g_autoptr(GArray) log = SLOTS_NEW(struct entry), tops = SLOTS_NEW(struct top);
    struct history grouped = *(struct history *)state;
    grouped.log = log;
    grouped.tops = tops;
    regroup(&grouped, state, replay, owners);
    g_autoptr(GArray) courses = SLOTS_NEW(struct course);
    for (guint site = 1; site < replay->sites->len; site++)
        SLOT(courses, struct course, owners[site])->ledger =
            replay_ledger(replay, replay_site(replay, site)->ledger);
    for (guint i = 0; i < log->len; i++)
        SLOT(courses, struct course, g_array_index(log, struct entry, i).owner)->last_entry = i;
    for (guint i = log->len; i-- > 0;)
        SLOT(courses, struct course, g_array_index(log, struct entry, i).owner)->first_entry = i;

    double tolerance = 0;
    while (put_rows(&grouped, replay, courses, tolerance, NULL).count > MAX_ROWS)
        tolerance = MAX(2 * tolerance, FIRST_TOLERANCE);
    table->omitted = put_rows(&grouped, replay, courses, tolerance, table).skipped;
}
