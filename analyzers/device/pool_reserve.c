/* POOL RESERVE: what each pool has taken for itself, and how much of that it has not handed out. */
#include "analyzers/device/overhead.h"

struct pool {
    uint64_t peak_reserve, reserve_at_peak;
};

static void *start(struct analysis *analysis)
{
    return ANALYSIS_SLOTS(analysis, struct pool);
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

static bool measure(void *state, const struct replay *replay, const struct ledger *ledger,
                    struct overhead *overhead)
{
    if (ledger->layer != LAYER_POOL)
        return false;
    const struct pool *pool = update(state, ledger);
    /* Blocks from before the recording or the window use the reserve unseen. */
    *overhead = (struct overhead){pool->peak_reserve && replay_saw_every_block(replay),
                                  {pool->reserve_at_peak, ledger->figures.peak_bytes},
                                  {ledger->reserved_bytes, ledger->figures.live.bytes}};
    return true;
}

static void finish(void *state, struct analysis *analysis)
{
    overheads_add_finding(analysis, "Reserved but unused", measure, state);
}

static void tabulate(void *state, struct analysis *analysis)
{
    struct table *table = tables_add(
        analysis->tables, "POOL RESERVE", LEDGER_COLUMNS, "PEAK RESERVED BYTES", "IN USE AT PEAK",
        "RESERVED AT PEAK", "UNUSED AT PEAK", "IN USE AT END", "RESERVED AT END", "UNUSED AT END");
    for (guint id = 1; id < analysis->replay->ledgers->len; id++) {
        const struct ledger *ledger = replay_ledger(analysis->replay, id);
        struct overhead row;
        if (!measure(state, analysis->replay, ledger, &row))
            continue;
        uint64_t peak_reserve = SLOT(state, struct pool, id)->peak_reserve;
        analysis_put_ledger(analysis, table, ledger);
        table_put_if_known(table, peak_reserve, peak_reserve);
        for (int at_end = 0; at_end < 2; at_end++) {
            struct holdings holdings = at_end ? row.at_end : row.at_peak;
            table_put_number(table, holdings.used);
            table_put_if_known(table, peak_reserve, holdings.held);
            table_put_if_known(table, row.is_known, holdings_excess(holdings));
        }
    }
}

const struct analyzer pool_reserve_analyzer = {.layers = 1U << LAYER_POOL,
                                               .start = start,
                                               .changed = changed,
                                               .takes_levels = true,
                                               .record = note_reserve,
                                               .finish = finish,
                                               .tabulate = tabulate};
