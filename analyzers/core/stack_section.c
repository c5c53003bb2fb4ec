#include "analyzers/core/stack_section.h"

#include "session/layers.h"

/* Rows that may pile up beyond twice the cutoff before the losers are dropped. */
#define SPARE_ROWS 64

struct ranking {
    struct analysis *analysis;
    GArray **rows;         /* by ledger */
    struct amount *totals; /* by ledger, of every row offered */
};

struct ranking *ranking_new(struct analysis *analysis)
{
    struct ranking *ranking = g_new(struct ranking, 1);
    guint ledgers = analysis->replay->ledgers->len;
    *ranking =
        (struct ranking){analysis, g_new0(GArray *, ledgers), g_new0(struct amount, ledgers)};
    return ranking;
}

static int compare_rows(const void *left, const void *right)
{
    const struct stack_row *a = left, *b = right;
    return COMPARE(a->rank, b->rank)                    ?:
           COMPARE(b->rate, a->rate)                    ?:
           COMPARE(b->amount.bytes, a->amount.bytes)    ?:
           COMPARE(b->amount.count, a->amount.count)    ?: COMPARE(a->site, b->site) ?: COMPARE(a->detail, b->detail);
}

static void keep_best(GArray *rows, uint64_t cutoff)
{
    g_array_sort(rows, compare_rows);
    if (cutoff && rows->len > cutoff)
        g_array_set_size(rows, cutoff);
}

void ranking_offer(struct ranking *ranking, const struct stack_row *row)
{
    uint64_t cutoff = ranking->analysis->cutoff;
    uint32_t ledger = replay_site(ranking->analysis->replay, row->site)->ledger;
    amount_add(&ranking->totals[ledger], row->amount);
    GArray **rows = &ranking->rows[ledger];
    if (!*rows)
        *rows = g_array_new(FALSE, FALSE, sizeof *row);
    g_array_append_vals(*rows, row, 1);
    if (cutoff && (*rows)->len / 2 > cutoff + SPARE_ROWS)
        keep_best(*rows, cutoff);
}

struct table *stack_table_add(struct analysis *analysis, const char *title)
{
    struct table *table = analysis_add_table(analysis, title, TABLE_ROWS);
    table_add_columns(table, "FUNCTION", "SOURCE", "MODULE", "PID", "LAYER", "DEVICE", "COUNT",
                      "BYTES", "CALL STACK", NULL);
    return table;
}

size_t stack_cells_put(const struct analysis *analysis, struct table *table,
                       const struct ledger *ledger, uint32_t stack, struct amount amount)
{
    struct printed_stack printed;
    call_stacks_print_in(analysis->stacks, ledger->layer, stack, &printed);
    table_put_text(table, printed.function);
    table_put_text(table, printed.source);
    table_put_text(table, printed.module);
    table_put_number(table, catalog_image(&analysis->replay->catalog, ledger->image)->pid);
    table_put_text(table, layer_name(ledger->layer));
    table_put_text(table, ledger->device);
    table_put_number(table, amount.count);
    table_put_number(table, amount.bytes);
    table_put_text(table, printed.text);
    printed_stack_clear(&printed);
    return printed.callers;
}

static void put_row(const struct ranking *ranking, const struct stack_section *section,
                    struct table *table, const struct stack_row *row)
{
    const struct analysis *analysis = ranking->analysis;
    const struct site *site = replay_site(analysis->replay, row->site);
    const struct ledger *ledger = replay_ledger(analysis->replay, site->ledger);
    size_t callers = stack_cells_put(analysis, table, ledger, site->stack, row->amount);
    if (section->put_further)
        section->put_further(analysis, table, row);
    table_put_number(table, ledger->id);
    table_put_number(table, row->site);
    table_put_number(table, row->rank);
    table_put_number(table, callers);
    table_put_number(table, ranking->totals[ledger->id].count);
    table_put_number(table, ranking->totals[ledger->id].bytes);
}

void ranking_finish(struct ranking *ranking, const struct stack_section *section)
{
    struct analysis *analysis = ranking->analysis;
    struct table *table = stack_table_add(analysis, section->title);
    for (const char *const *name = section->further_columns; name && *name; name++)
        table_add_columns(table, *name, NULL);
    table_add_hidden_column(table, "ledger");
    table_add_hidden_column(table, "site");
    table_add_hidden_column(table, "rank");
    table_add_hidden_column(table, "callers");
    table_add_hidden_column(table, "ledger count");
    table_add_hidden_column(table, "ledger bytes");

    for (guint ledger = 1; ledger < analysis->replay->ledgers->len; ledger++) {
        g_autoptr(GArray) rows = ranking->rows[ledger];
        if (rows)
            keep_best(rows, analysis->cutoff);
        for (guint i = 0; rows && i < rows->len; i++)
            put_row(ranking, section, table, &g_array_index(rows, struct stack_row, i));
    }
    g_free(ranking->rows);
    g_free(ranking->totals);
    g_free(ranking);
}

void stack_section_add(struct analysis *analysis, const struct stack_section *section,
                       site_measure *measure, void *state)
{
    const struct replay *replay = analysis->replay;
    g_autofree struct stack_row *rows = g_new0(struct stack_row, replay->sites->len);
    for (uint32_t site = 1; site < replay->sites->len; site++) {
        struct stack_row part = {0};
        measure(analysis, state, site, &part);
        if (!part.amount.count)
            continue;
        struct stack_row *row = &rows[call_stacks_leader(analysis->stacks, site)];
        row->site = row->site ?: site;
        amount_add(&row->amount, part.amount);
        row->detail += part.detail;
    }

    struct ranking *ranking = ranking_new(analysis);
    for (uint32_t site = 1; site < replay->sites->len; site++)
        if (rows[site].site)
            ranking_offer(ranking, &rows[site]);
    ranking_finish(ranking, section);
}
