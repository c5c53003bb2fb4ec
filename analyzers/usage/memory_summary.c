/* MEMORY SUMMARY: each ledger's figures, and their totals over all processes. */
#include "analyzers/core/analyzer.h"

#include "session/layers.h"

static void put_figures(struct table *table, const struct figures *figures)
{
    table_put_number(table, figures->allocated.count);
    table_put_number(table, figures->releases);
    table_put_number(table, figures->failures);
    table_put_number(table, figures->allocated.bytes);
    table_put_number(table, figures->allocation_time);
    table_put_number(table, figures->peak_bytes);
    table_put_number(table, figures->live.bytes);
    table_put_number(table, figures->live.count);
}

static void finish(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    const struct replay *replay = analysis->replay;
    struct table *table = analysis_add_table(analysis, "MEMORY SUMMARY", TABLE_ROWS);
    table_add_columns(table, "PROCESS", "PID", "LAYER", "DEVICE", "ALLOCATION COUNT",
                      "DEALLOCATION COUNT", "FAILED COUNT", "ALLOCATED BYTES",
                      "ALLOCATION TIME (ns)", "PEAK BYTES", "LIVE BYTES", "LIVE COUNT", NULL);
    for (guint id = 1; id < replay->ledgers->len; id++) {
        analysis_put_ledger(analysis, table, replay_ledger(replay, id));
        put_figures(table, &replay_ledger(replay, id)->figures);
    }
    for (guint i = 0; replay->catalog.process_count > 1 && i < replay->totals->len; i++) {
        const struct total *total = replay->totals->pdata[i];
        table_put_text(table, "all");
        table_put_text(table, "all");
        table_put_text(table, layer_name(total->layer));
        table_put_text(table, total->device);
        put_figures(table, &total->figures);
    }
}

const struct analyzer memory_summary_analyzer = {.finish = finish};
