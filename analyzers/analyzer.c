#include "analyzers/analyzer.h"

#include "session/layers.h"

struct table *analysis_add_table(struct analysis *analysis, const char *title,
                                 enum table_shape shape)
{
    struct table *table = table_new(title, shape);
    g_ptr_array_add(analysis->tables, table);
    return table;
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

void analyzer_free_array(void *state)
{
    g_array_unref(state);
}
