/* MEMORY SUMMARY: each ledger's figures, and their totals over all processes. */
#include "analyzers/snapshot/losses.h"
#include "session/layers.h"

struct lost {
    uint64_t bytes;
    bool is_known;
};

/* Over the processes that have a snapshot. */
static struct lost lost_in_total(const struct analysis *analysis, const struct total *total)
{
    struct lost sum = {0};
    for (guint id = 1; id < analysis->replay->ledgers->len; id++) {
        const struct ledger *ledger = replay_ledger(analysis->replay, id);
        uint64_t bytes;
        if (ledger->total == total && ledger_lost_bytes(analysis, ledger, &bytes))
            sum = (struct lost){sum.bytes + bytes, true};
    }
    return sum;
}

static void put_figures(struct table *table, const struct figures *figures,
                        const struct usage *usage, struct lost lost)
{
    table_put_numbers(table, figures->allocated.count, figures->releases, figures->failures,
                      figures->allocated.bytes, figures->allocation_time, figures->peak_bytes,
                      figures->live.bytes, figures->live.count, usage->peak_bytes,
                      usage->live_bytes);
    table_put_if(table, lost.is_known, lost.bytes);
    table_put_flag(table, usage_is_estimated(usage));
}

/* A session with no recording has no ledger, but knows what is live and lost. */
static void put_snapshot(struct analysis *analysis, struct table *table,
                         const struct heap_snapshot *snapshot)
{
    uint64_t lost = 0;
    for (guint i = 0; i < analysis->losses->all->len; i++)
        if (LOSS_AT(analysis->losses, i)->snapshot == snapshot)
            lost += LOSS_AT(analysis->losses, i)->held->bytes;
    analysis_put_ledger(analysis, table, &UNRECORDED_HEAP(snapshot));
    table_put_texts(table, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
    table_put_number(table, snapshot->head.bytes);
    table_put_if(table,
                 snapshot->head.certainty == LOSS_CERTAIN && (lost || !snapshot->head.lacks_blocks),
                 lost);
    table_put_flag(table, false);
}

static void tabulate(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    const struct replay *replay = analysis->replay;
    struct table *table =
        tables_add(analysis->tables, "MEMORY SUMMARY", LEDGER_COLUMNS, "ALLOCATION COUNT",
                   "DEALLOCATION COUNT", "FAILED COUNT", "ALLOCATED BYTES", "ALLOCATION TIME (ns)",
                   "PEAK BYTES", "LIVE BYTES", "LIVE COUNT", "TOTAL PEAK BYTES", "TOTAL LIVE BYTES",
                   "LOST BYTES", "ESTIMATED");
    for (guint id = 1; id < replay->ledgers->len; id++) {
        const struct ledger *ledger = replay_ledger(replay, id);
        analysis_put_ledger(analysis, table, ledger);
        struct lost lost;
        lost.is_known = ledger_lost_bytes(analysis, ledger, &lost.bytes);
        put_figures(table, &ledger->figures, &ledger->usage, lost);
    }
    for (guint image = 1; analysis->is_only_snapshots && image < replay->catalog.images->len;
         image++)
        if (snapshot_latest(analysis, image) && !next_ledger(replay, image, LAYER_HEAP, NULL))
            put_snapshot(analysis, table, snapshot_latest(analysis, image));
    for (guint i = 0; replay->catalog.process_count > 1 && i < replay->totals->len; i++) {
        const struct total *total = replay->totals->pdata[i];
        table_put_texts(table, "all", "all", layer_name(total->layer), total->device);
        put_figures(table, &total->figures, &total->usage, lost_in_total(analysis, total));
    }
}

const struct analyzer memory_summary_analyzer = {.tabulate = tabulate};
