/* `heap snapshots`, with the `holders`, `contents` and `resident kinds` of each. */
#include "analyzers/page/page.h"
#include "analyzers/snapshot/heap_contents.h"
#include "analyzers/snapshot/resident_kinds.h"

#define MAX_HOLDERS 12000
#define MAX_CONTENTS 8000
#define MAX_CONTENTS_OF_ONE 200
#define MAX_TEXT_BYTES 300

static bool is_cited(const struct analysis *analysis, const struct heap_snapshot *snapshot)
{
    for (guint i = 0; i < analysis->findings->len; i++)
        if (FINDING_AT(analysis->findings, i)->snapshot == snapshot)
            return true;
    return false;
}

/* Unref it. */
static GPtrArray *choose_snapshots(const struct analysis *analysis)
{
    GPtrArray *chosen = g_ptr_array_new();
    const struct heap_snapshots *snapshots = analysis->heap_snapshots;
    for (guint i = 0; i < snapshots->all->len; i++)
        if (SNAPSHOT_AT(snapshots, i)->holders &&
            analysis->on_page[SNAPSHOT_AT(snapshots, i)->head.image])
            g_ptr_array_add(chosen, snapshots->all->pdata[i]);
    for (guint i = 0; i < snapshots->interim->len; i++)
        if (is_cited(analysis, snapshots->interim->pdata[i]))
            g_ptr_array_add(chosen, snapshots->interim->pdata[i]);
    return chosen;
}

/* The bytes that a holder must reach to have a row. */
static uint64_t least_reached(const GPtrArray *snapshots)
{
    for (uint64_t least = 0;; least = least + least / 2 + KIB) {
        size_t count = 0;
        for (guint i = 0; i < snapshots->len; i++) {
            const struct heap_snapshot *snapshot = snapshots->pdata[i];
            for (uint32_t number = 1; number < snapshot->holders->len; number++)
                count += HOLDER_AT(snapshot, number)->record.reached_bytes >= least;
        }
        if (count <= MAX_HOLDERS || least > UINT64_MAX / 2)
            return least;
    }
}

static void put_short_text(struct table *table, const char *text)
{
    g_autofree char *start = g_strndup(text, MAX_TEXT_BYTES);
    table_put_text(table, start);
}

/* By number: those that reach enough or that a finding names, and their parents. Free it. */
static bool *choose_holders(const struct analysis *analysis, const struct heap_snapshot *snapshot,
                            uint64_t least)
{
    bool *chosen = g_new0(bool, snapshot->holders->len);
    for (guint i = 0; i < analysis->findings->len; i++)
        if (FINDING_AT(analysis->findings, i)->snapshot == snapshot)
            chosen[FINDING_AT(analysis->findings, i)->holder] = true;
    for (uint32_t number = snapshot->holders->len; --number > 0;) {
        const struct holder_record *holder = &HOLDER_AT(snapshot, number)->record;
        chosen[number] |= holder->reached_bytes >= least;
        chosen[holder->parent] |= chosen[number];
    }
    return chosen;
}

static void put_holders(struct analysis *analysis, struct table *table,
                        const struct heap_snapshot *snapshot, uint64_t least)
{
    g_autofree bool *chosen = choose_holders(analysis, snapshot, least);
    for (uint32_t number = 1; number < snapshot->holders->len; number++) {
        const struct holder_record *holder = &HOLDER_AT(snapshot, number)->record;
        table->omitted += !chosen[number];
        if (!chosen[number])
            continue;
        OWNED_STACK printed = {0};
        if (holder->ledger)
            call_stacks_print_in(analysis->stacks,
                                 replay_ledger(analysis->replay, holder->ledger)->layer,
                                 holder->stack, &printed);
        table_put_numbers(table, snapshot->id, number, holder->parent, holder->count,
                          holder->retained_bytes, holder->reached_bytes, holder->reached_blocks);
        TABLE_PUT_EACH(put_short_text, const char *, table, holder->step, holder->type,
                       printed.function, printed.source);
    }
}

static void put_contents(struct table *table, const struct heap_snapshot *snapshot, guint most)
{
    g_autoptr(GArray) rows = contents_largest(snapshot, most);
    table->omitted += excess(snapshot->contents->len, rows->len);
    for (guint i = 0; i < rows->len; i++) {
        const struct contents_record *row = SLOT(rows, struct contents_record, i);
        g_autofree char *name = contents_name(row);
        table_put_numbers(table, snapshot->id, row->count, row->bytes);
        put_short_text(table, name);
    }
}

static void put_kinds(struct table *table, const struct heap_snapshot *snapshot)
{
    for (enum resident_kind kind = 0; snapshot->resident && kind < RESIDENT_KINDS; kind++) {
        const struct resident_record *totals = &snapshot->resident->totals;
        if (!totals->bytes[kind])
            continue;
        table_put_numbers(table, snapshot->id, totals->bytes[kind],
                          resident_kind_is_estimated(totals, kind));
        table_put_text(table, RESIDENT_KIND_NAMES[kind]);
    }
}

static void tabulate(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    GPtrArray *tables = analysis->tables;
    struct table *heads =
        tables_add(tables, "heap snapshots", "snapshot", "image", "number", "time", "blocks",
                   "bytes", "unreachable", "in use", "trigger", "doubt");
    struct table *holders =
        tables_add(tables, "holders", "snapshot", "holder", "parent", "count", "retained",
                   "reached", "blocks", "step", "type", "function", "source");
    struct table *contents = tables_add(tables, "contents", "snapshot", "count", "bytes", "type");
    struct table *kinds =
        tables_add(tables, "resident kinds", "snapshot", "bytes", "estimated", "kind");
    g_autoptr(GPtrArray) snapshots = choose_snapshots(analysis);
    uint64_t least = least_reached(snapshots);
    for (guint i = 0; i < snapshots->len; i++) {
        const struct heap_snapshot *snapshot = snapshots->pdata[i];
        const struct heap_snapshot_record *head = &snapshot->head;
        table_put_numbers(heads, snapshot->id, head->image, snapshot->number, head->time,
                          head->blocks, head->bytes, snapshot->lost.bytes,
                          snapshot == snapshot_in_use(analysis, head->image));
        table_put_texts(heads, SNAPSHOT_TRIGGER_NAMES[head->trigger], head->doubt);
        put_holders(analysis, holders, snapshot, least);
        put_contents(contents, snapshot,
                     CLAMP(MAX_CONTENTS / snapshots->len, 1, MAX_CONTENTS_OF_ONE));
        put_kinds(kinds, snapshot);
    }
}

const struct analyzer page_snapshots_analyzer = {.for_page = true, .tabulate = tabulate};
