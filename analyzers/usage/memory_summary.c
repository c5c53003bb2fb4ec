/* MEMORY SUMMARY: each ledger's figures, and their totals over all processes. */
#include "analyzers/core/analyzer.h"

#include "session/layers.h"

static void put_figures(struct table *table, const struct figures *figures)
{
    table_put_numbers(table, figures->allocated.count, figures->releases, figures->failures,
                      figures->allocated.bytes, figures->allocation_time, figures->peak_bytes,
                      figures->live.bytes, figures->live.count);
}

static void tabulate(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    const struct replay *replay = analysis->replay;
    struct table *table =
        tables_add(analysis->tables, "MEMORY SUMMARY", LEDGER_COLUMNS, "ALLOCATION COUNT",
                   "DEALLOCATION COUNT", "FAILED COUNT", "ALLOCATED BYTES", "ALLOCATION TIME (ns)",
                   "PEAK BYTES", "LIVE BYTES", "LIVE COUNT");
    for (guint id = 1; id < replay->ledgers->len; id++) {
        analysis_put_ledger(analysis, table, replay_ledger(replay, id));
        put_figures(table, &replay_ledger(replay, id)->figures);
    }
    for (guint i = 0; replay->catalog.process_count > 1 && i < replay->totals->len; i++) {
        const struct total *total = replay->totals->pdata[i];
        table_put_texts(table, "all", "all", layer_name(total->layer), total->device);
        put_figures(table, &total->figures);
    }
}

const struct analyzer memory_summary_analyzer = {.tabulate = tabulate};
