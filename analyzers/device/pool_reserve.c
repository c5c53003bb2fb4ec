/* POOL RESERVE: what each pool has taken for itself, and how much of that it has not handed out. */
#include "analyzers/core/analyzer.h"

struct pool {
    uint64_t peak_reserve, reserve_at_peak;
};

static void *start(void)
{
    return SLOTS_NEW(struct pool);
}

static struct pool *update(void *state, const struct ledger *ledger)
{
    struct pool *pool = SLOT(state, struct pool, ledger->id);
    pool->peak_reserve = MAX(pool->peak_reserve, ledger->reserved_bytes);
    return pool;
}

static void changed(void *state, G_GNUC_UNUSED const struct replay *replay,
                    const struct change *change)
{
    if (change->new_peak)
        update(state, change->ledger)->reserve_at_peak = change->ledger->reserved_bytes;
}

static void note_reserve(void *state, const struct replay *replay, const struct record *record)
{
    if (record->kind == RECORD_RESERVE)
        update(state, replay_ledger(replay, record->reserve.ledger));
}

static void put_moment(const struct replay *replay, struct table *table, bool has_reserve,
                       uint64_t used, uint64_t reserved)
{
    /* Blocks from before the recording or the window use the reserve unseen. */
    bool all_seen = replay_saw_every_block(replay);
    table_put_number(table, used);
    table_put_if_known(table, has_reserve, reserved);
    table_put_if_known(table, has_reserve && all_seen, reserved - MIN(used, reserved));
}

static void finish(void *state, struct analysis *analysis)
{
    const struct replay *replay = analysis->replay;
    struct table *table = analysis_add_table(analysis, "POOL RESERVE", TABLE_ROWS);
    table_add_columns(table, "PROCESS", "PID", "LAYER", "DEVICE", "PEAK RESERVED BYTES",
                      "IN USE AT PEAK", "RESERVED AT PEAK", "UNUSED AT PEAK", "IN USE AT END",
                      "RESERVED AT END", "UNUSED AT END", NULL);
    for (guint id = 1; id < replay->ledgers->len; id++) {
        const struct ledger *ledger = replay_ledger(replay, id);
        if (ledger->layer != LAYER_POOL)
            continue;
        const struct pool *pool = update(state, ledger);
        bool has_reserve = pool->peak_reserve;
        analysis_put_ledger(analysis, table, ledger);
        table_put_if_known(table, has_reserve, pool->peak_reserve);
        put_moment(replay, table, has_reserve, ledger->figures.peak_bytes, pool->reserve_at_peak);
        put_moment(replay, table, has_reserve, ledger->figures.live.bytes, ledger->reserved_bytes);
    }
}

const struct analyzer pool_reserve_analyzer = {.layers = 1U << LAYER_POOL,
                                               .start = start,
                                               .changed = changed,
                                               .record = note_reserve,
                                               .finish = finish,
                                               .stop = analyzer_free_array};
