/* SNAPSHOTS: what a process's ledgers held each time that it asked. */
#include "analyzers/core/analyzer.h"

struct row {
    struct snapshot_record snapshot;
    uint64_t number, time, step;
    struct amount live;
    uint64_t estimated_bytes, peak_bytes, reserved_bytes;
    struct usage usage;
};

struct snapshots {
    uint64_t cutoff;
    GArray *counts; /* by image */
    GArray *rows;   /* by ledger: a GQueue of the newest */
};

static void clear_rows(void *queue)
{
    g_queue_clear_full(queue, g_free);
}

static void *start(struct analysis *analysis)
{
    return ANALYSIS_COPY(
        analysis, (struct snapshots){analysis->options->cutoff, ANALYSIS_SLOTS(analysis, uint64_t),
                                     analysis_slots(analysis, sizeof(GQueue), clear_rows)});
}

static void take(void *state, const struct replay *replay, const struct record *record)
{
    struct snapshots *snapshots = state;
    if (record->kind != RECORD_SNAPSHOT)
        return;
    uint32_t image = record->snapshot.image;
    uint64_t number = ++*SLOT(snapshots->counts, uint64_t, image);
    for (const struct ledger *ledger = replay_first_ledger(replay, image); ledger;
         ledger = ledger->next_of_image) {
        struct row row = {
            .snapshot = record->snapshot,
            .number = number,
            .time = record->time,
            .step = replay_step(replay, image),
            .live = ledger->figures.live,
            .estimated_bytes = ledger->estimated_bytes,
            .peak_bytes = ledger->figures.peak_bytes,
            .reserved_bytes = ledger->reserved_bytes,
            .usage = ledger->usage,
        };
        GQueue *rows = SLOT(snapshots->rows, GQueue, ledger->id);
        g_queue_push_tail(rows, g_memdup2(&row, sizeof row));
        if (snapshots->cutoff && rows->length > snapshots->cutoff)
            g_free(g_queue_pop_head(rows));
    }
}

static void put_row(const struct analysis *analysis, struct table *table,
                    const struct ledger *ledger, const struct row *row)
{
    analysis_put_ledger(analysis, table, ledger);
    table_put_number(table, row->number);
    table_put_text(table, catalog_text(&analysis->replay->catalog, row->snapshot.name));
    table_put_numbers(table, row->time, row->step, row->live.bytes, row->live.count,
                      row->peak_bytes);
    table_put_if_known(table, ledger->layer == LAYER_HEAP, row->estimated_bytes);
    table_put_if_known(table, row->reserved_bytes, row->reserved_bytes);
    table_put_numbers(table, row->usage.live_bytes, row->usage.peak_bytes);
    table_put_flag(table, usage_is_estimated(&row->usage));
}

static void tabulate(void *state, struct analysis *analysis)
{
    const struct snapshots *snapshots = state;
    if (!snapshots->counts->len)
        return;
    struct table *table =
        tables_add(analysis->tables, "SNAPSHOTS", LEDGER_COLUMNS, "SNAPSHOT", "NAME", "TIME (ns)",
                   "STEP", "LIVE BYTES", "LIVE COUNT", "PEAK BYTES", "SMALL BYTES (ESTIMATED)",
                   "RESERVED BYTES", "TOTAL LIVE BYTES", "TOTAL PEAK BYTES", "ESTIMATED");
    for (guint id = 1; id < snapshots->rows->len; id++)
        for (GList *link = g_array_index(snapshots->rows, GQueue, id).head; link; link = link->next)
            put_row(analysis, table, replay_ledger(analysis->replay, id), link->data);
}

const struct analyzer snapshots_analyzer = {.start = start, .record = take, .tabulate = tabulate};
