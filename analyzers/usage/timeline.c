/*
 * TIMELINE: each ledger's least and most bytes in every window. The end is not known in advance,
 * so windows start narrow and are merged in pairs whenever they run out.
 */
#include "analyzers/core/analyzer.h"

#include "base/units.h"

#define MAX_WINDOWS 100
#define FIRST_WIDTH (125 * NS_PER_US)

struct extremes {
    uint64_t least, most;
};

/* Windows count from the start of the report's own window. */
struct timeline {
    uint64_t width; /* 0 until the first allocation */
    uint64_t first_time, live;
    unsigned count;
    struct extremes windows[MAX_WINDOWS];
};

static void *start(void)
{
    return SLOTS_NEW(struct timeline);
}

static void widen(struct timeline *line)
{
    for (unsigned i = 0; i < line->count; i++) {
        struct extremes part = line->windows[i], *merged = &line->windows[i / 2];
        if (i % 2)
            part = (struct extremes){MIN(part.least, merged->least), MAX(part.most, merged->most)};
        *merged = part;
    }
    line->count = (line->count + 1) / 2;
    line->width *= 2;
}

static void advance(struct timeline *line, uint64_t time)
{
    while (time / line->width >= MAX_WINDOWS)
        widen(line);
    while (line->count <= time / line->width)
        line->windows[line->count++] = (struct extremes){line->live, line->live};
}

static void changed(void *state, const struct replay *replay, const struct change *change)
{
    if (site_is_sampled(change->site))
        return;
    struct timeline *line = SLOT(state, struct timeline, change->ledger->id);
    uint64_t time = change->time - replay->window.from;
    if (!line->width) {
        line->width = FIRST_WIDTH;
        line->first_time = time;
    }
    if (time >= line->count * line->width)
        advance(line, time);
    struct extremes *current = &line->windows[line->count - 1];
    line->live = change->ledger->figures.live.bytes;
    *current = (struct extremes){MIN(current->least, line->live), MAX(current->most, line->live)};
}

static void put_ledger(struct analysis *analysis, struct table *table, const struct ledger *ledger,
                       struct timeline *line)
{
    const struct replay *replay = analysis->replay;
    uint64_t from = replay->window.from, end = MAX(from, replay_image_end(replay, ledger->image));
    /* One width for all ledgers, so that their windows line up. */
    advance(line, replay_end(replay) - from);
    uint64_t last = MIN((end - from) / line->width, line->count - 1);
    for (uint64_t i = line->first_time / line->width; i <= last; i++) {
        analysis_put_ledger(analysis, table, ledger);
        table_put_number(table, from + i * line->width);
        table_put_number(table, MIN(from + (i + 1) * line->width, end));
        table_put_number(table, line->windows[i].least);
        table_put_number(table, line->windows[i].most);
    }
}

static void finish(void *state, struct analysis *analysis)
{
    struct table *table = analysis_add_table(analysis, "TIMELINE", TABLE_ROWS);
    table_add_columns(table, "PROCESS", "PID", "LAYER", "DEVICE", "START (ns)", "END (ns)",
                      "LEAST BYTES", "MOST BYTES", NULL);
    for (guint id = 1; id < analysis->replay->ledgers->len; id++) {
        struct timeline *line = SLOT(state, struct timeline, id);
        if (line->width)
            put_ledger(analysis, table, replay_ledger(analysis->replay, id), line);
    }
}

const struct analyzer timeline_analyzer = {
    .start = start, .changed = changed, .finish = finish, .stop = analyzer_free_array};
