#include "analyzers/core/stack_section.h"

#include "session/layers.h"

/* Rows that may pile up beyond twice those kept, before the losers are dropped. */
#define SPARE_ROWS 128

struct stack_section *stack_section_add(struct analysis *analysis, struct stack_section section)
{
    section.rows = ANALYSIS_SLOTS(analysis, struct stack_row);
    section.totals =
        ANALYSIS_KEEP(analysis, g_new0(struct amount, analysis->replay->ledgers->len), g_free);
    struct stack_section *added = ANALYSIS_COPY(analysis, section);
    g_ptr_array_add(analysis->all_sections, added);
    analysis->sections[section.id] = added;
    return added;
}

static int compare_rows(const void *left, const void *right)
{
    const struct stack_row *a = left, *b = right;
    return COMPARE(a->ledger->id, b->ledger->id) ?: COMPARE(a->rank, b->rank) ?:
           COMPARE(b->rate, a->rate) ?:
           COMPARE(b->amount.bytes, a->amount.bytes) ?:
           COMPARE(b->amount.count, a->amount.count) ?: COMPARE(a->site, b->site) ?: COMPARE(a->detail, b->detail);
}

void stack_section_rank(const struct analysis *analysis, struct stack_section *section)
{
    struct cutoff cutoff = {.limit = analysis->options->cutoff};
    g_array_sort(section->rows, compare_rows);
    section->ranked = 0;
    for (guint i = 0; i < section->rows->len; i++) {
        if (cutoff_admits(&cutoff, STACK_ROW(section, i)->ledger->id, 0))
            *STACK_ROW(section, section->ranked++) = *STACK_ROW(section, i);
        else if (cutoff.count == cutoff.limit + 1)
            section->loser = *STACK_ROW(section, i);
    }
    g_array_set_size(section->rows, section->ranked);
}

struct stack_row stack_section_offer(const struct analysis *analysis, struct stack_section *section,
                                     struct stack_row row)
{
    const struct site *site = replay_site(analysis->replay, row.site);
    row.ledger = replay_ledger(analysis->replay, site->ledger);
    row.stack = site->stack;
    amount_add(&section->totals[site->ledger], row.amount);
    if (row.ledger == section->loser.ledger && compare_rows(&row, &section->loser) > 0)
        return row;
    g_array_append_val(section->rows, row);
    if (analysis->options->cutoff && section->rows->len > 2 * section->ranked + SPARE_ROWS)
        stack_section_rank(analysis, section);
    return row;
}

const struct stack_section *stack_section_sum(struct analysis *analysis,
                                              struct stack_section section, site_measure *measure,
                                              void *state)
{
    const struct replay *replay = analysis->replay;
    /* By leading site. Smaller than a row, as there may be millions. */
    g_autofree struct sum {
        uint32_t site;
        struct amount amount;
        uint64_t detail;
    } *sums = g_new0(struct sum, replay->sites->len);
    for (uint32_t site = 1; site < replay->sites->len; site++) {
        struct stack_row part = {0};
        measure(analysis, state, site, &part);
        if (!part.amount.count)
            continue;
        struct sum *sum = &sums[call_stacks_leader(analysis->stacks, site)];
        sum->site = sum->site ?: site;
        amount_add(&sum->amount, part.amount);
        sum->detail += part.detail;
    }

    struct stack_section *added = stack_section_add(analysis, section);
    for (const struct sum *sum = sums; sum < sums + replay->sites->len; sum++)
        if (sum->site)
            stack_section_offer(analysis, added,
                                (struct stack_row){.site = sum->site,
                                                   .amount = sum->amount,
                                                   .detail = sum->detail});
    stack_section_rank(analysis, added);
    return added;
}

struct amount stack_section_total(const struct analysis *analysis, enum section_id id,
                                  enum layer layer)
{
    struct amount total = {0};
    for (guint ledger = 1; ledger < analysis->replay->ledgers->len; ledger++)
        if (replay_ledger(analysis->replay, ledger)->layer == layer)
            amount_add(&total, analysis->sections[id]->totals[ledger]);
    return total;
}

uint32_t stack_cells_put(const struct analysis *analysis, struct table *table,
                         const struct ledger *ledger, uint32_t stack, struct amount amount)
{
    OWNED_STACK printed;
    call_stacks_print_in(analysis->stacks, ledger->layer, stack, &printed);
    table_put_texts(table, printed.function, printed.source, printed.module);
    table_put_number(table, catalog_image(&analysis->replay->catalog, ledger->image)->pid);
    table_put_texts(table, layer_name(ledger->layer), ledger->device);
    table_put_numbers(table, amount.count, amount.bytes);
    table_put_text(table, printed.text);
    GArray *listed = analysis->listed_stacks;
    if (!analysis->options->page || !ledger->id || listed->len == MAX_LISTED_STACKS)
        return 0;
    return g_array_append_vals(listed, &(struct listed_stack){ledger, stack}, 1)->len;
}

const struct table *stack_section_tabulate(struct analysis *analysis,
                                           const struct stack_section *section)
{
    struct table *table = tables_add(analysis->tables, section->title, STACK_COLUMNS);
    table_add_column_list(table, section->further_columns, true);
    table_add_hidden_columns(table, "stack");
    for (guint i = 0; i < section->rows->len; i++) {
        const struct stack_row *row = STACK_ROW(section, i);
        uint32_t listed = stack_cells_put(analysis, table, row->ledger, row->stack, row->amount);
        if (section->put_further)
            section->put_further(analysis, table, row);
        table_put_number(table, listed);
    }
    return table;
}
