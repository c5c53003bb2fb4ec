#include "analyzers/core/analyzer.h"

#include <inttypes.h>

#include "session/layers.h"

struct table *analysis_add_table(struct analysis *analysis, const char *title,
                                 enum table_shape shape)
{
    struct table *table = table_new(title, shape);
    g_ptr_array_add(analysis->tables, table);
    return table;
}

static struct table *new_findings_table(void)
{
    struct table *table = table_new("FINDINGS", TABLE_ROWS);
    table_add_columns(table, "FINDING", "FUNCTION", "SOURCE", "PID", "CALL STACK", NULL);
    table_add_hidden_column(table, "ledger");
    table_add_hidden_column(table, "callers");
    table_add_hidden_column(table, "stack");
    table_add_hidden_column(table, "kind");
    return table;
}

void analysis_add_finding(struct analysis *analysis, enum finding_kind kind,
                          const struct ledger *ledger, uint32_t stack, const char *format, ...)
{
    struct table *table = analysis->findings = analysis->findings ?: new_findings_table();
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *sentence = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    table_put_text(table, sentence);
    if (!ledger) {
        for (guint column = 1; column < table->columns->len - 1; column++)
            table_put_text(table, NULL);
        table_put_number(table, kind);
        return;
    }
    struct printed_stack printed;
    call_stacks_print_in(analysis->stacks, ledger->layer, stack, &printed);
    table_put_text(table, printed.function);
    table_put_text(table, printed.source);
    table_put_number(table, catalog_image(&analysis->replay->catalog, ledger->image)->pid);
    table_put_text(table, printed.text);
    table_put_number(table, ledger->id);
    table_put_number(table, printed.callers);
    table_put_number(table, stack);
    table_put_number(table, kind);
    printed_stack_clear(&printed);
}

const char *findings_find(const GPtrArray *tables, const char *prefix)
{
    const struct table *findings = tables_find(tables, "FINDINGS");
    for (size_t row = 0; findings && row < table_rows(findings); row++)
        if (g_str_has_prefix(table_text(findings, row, "FINDING"), prefix))
            return table_text(findings, row, "FINDING");
    return NULL;
}

void analysis_put_ledger(const struct analysis *analysis, struct table *table,
                         const struct ledger *ledger)
{
    const struct image *image = catalog_image(&analysis->replay->catalog, ledger->image);
    table_put_text(table, image->name);
    table_put_number(table, image->pid);
    table_put_text(table, layer_name(ledger->layer));
    table_put_text(table, ledger->device);
}

void table_put_if_known(struct table *table, bool known, uint64_t number)
{
    if (known)
        table_put_number(table, number);
    else
        table_put_text(table, NOT_APPLICABLE);
}

void table_put_hex(struct table *table, bool known, uint64_t number)
{
    g_autofree char *text = g_strdup_printf("0x%016" PRIx64, number);
    table_put_text(table, known ? text : NOT_APPLICABLE);
}

void analyzer_free_array(void *state)
{
    g_array_unref(state);
}
