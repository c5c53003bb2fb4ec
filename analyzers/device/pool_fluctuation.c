/* POOL FLUCTUATION: the least and the most bytes in use in each pool, step by step. */
#include "analyzers/core/analyzer.h"

#define WHOLE_RATIO 10000 /* in hundredths of a percent */

struct swing {
    uint32_t step;
    uint64_t least, most;
};

struct pool {
    struct swing now;
    GArray *steps; /* NULL until one is finished */
};

struct fluctuation {
    GArray *pools;     /* by ledger */
    GArray *warmed_up; /* by image: its first step has ended */
};

static void clear_pool(void *pool)
{
    g_clear_pointer(&((struct pool *)pool)->steps, g_array_unref);
}

static void *start(struct analysis *analysis)
{
    return ANALYSIS_COPY(
        analysis, (struct fluctuation){analysis_slots(analysis, sizeof(struct pool), clear_pool),
                                       ANALYSIS_SLOTS(analysis, bool)});
}

static void changed(void *state, G_GNUC_UNUSED const struct replay *replay,
                    const struct change *change)
{
    struct fluctuation *fluctuation = state;
    struct swing *now = &SLOT(fluctuation->pools, struct pool, change->ledger->id)->now;
    now->least = MIN(now->least, change->ledger->figures.live.bytes);
    now->most = MAX(now->most, change->ledger->figures.live.bytes);
}

static void step_ended(void *state, const struct replay *replay, uint32_t image, uint32_t step)
{
    struct fluctuation *fluctuation = state;
    bool *warmed_up = SLOT(fluctuation->warmed_up, bool, image);
    for (const struct ledger *ledger = NULL;
         (ledger = next_ledger(replay, image, LAYER_POOL, ledger));) {
        struct pool *pool = SLOT(fluctuation->pools, struct pool, ledger->id);
        pool->now.step = step;
        if (*warmed_up && pool->now.most) {
            pool->steps = pool->steps ?: SLOTS_NEW(struct swing);
            g_array_append_val(pool->steps, pool->now);
        }
        pool->now.least = pool->now.most = ledger->figures.live.bytes;
    }
    *warmed_up = true;
}

static uint64_t ratio(const struct swing *swing)
{
    return (uint64_t)((double)swing->least * WHOLE_RATIO / (double)swing->most + 0.5);
}

struct extremes {
    const struct swing *lowest, *highest;
};

static struct extremes find_extremes(const GArray *steps)
{
    const struct swing *first = &g_array_index(steps, struct swing, 0);
    struct extremes extremes = {first, first};
    for (const struct swing *swing = first; swing < first + steps->len; swing++) {
        if (ratio(swing) < ratio(extremes.lowest))
            extremes.lowest = swing;
        if (ratio(swing) > ratio(extremes.highest))
            extremes.highest = swing;
    }
    return extremes;
}

static void put_pool(const struct analysis *analysis, struct table *table,
                     const struct ledger *ledger, const GArray *steps)
{
    struct extremes extremes = find_extremes(steps);
    for (guint i = 0; i < steps->len; i++) {
        const struct swing *swing = &g_array_index(steps, struct swing, i);
        analysis_put_ledger(analysis, table, ledger);
        table_put_numbers(table, swing->step, swing->least, swing->most);
        table_put_hundredths(table, ratio(swing));
        table_put_hundredths(table, ratio(extremes.lowest));
        table_put_hundredths(table, ratio(extremes.highest));
    }
}

static void tabulate(void *state, struct analysis *analysis)
{
    GArray *pools = ((struct fluctuation *)state)->pools;
    if (!steps_finished(analysis->replay->steps))
        return;
    struct table *table =
        tables_add(analysis->tables, "POOL FLUCTUATION", LEDGER_COLUMNS, "STEP", "LEAST BYTES",
                   "MOST BYTES", "RATIO (%)", "LOWEST RATIO (%)", "HIGHEST RATIO (%)");
    for (guint id = 1; id < pools->len; id++)
        if (SLOT(pools, struct pool, id)->steps)
            put_pool(analysis, table, replay_ledger(analysis->replay, id),
                     SLOT(pools, struct pool, id)->steps);
}

const struct analyzer pool_fluctuation_analyzer = {.kind = ANALYSIS_LEAKS,
                                                   .layers = 1U << LAYER_POOL,
                                                   .start = start,
                                                   .changed = changed,
                                                   .step_ended = step_ended,
                                                   .tabulate = tabulate};
