#include "tests/unit/table_cells.h"

#include <string.h>

const struct table *tables_find(const GPtrArray *tables, const char *title)
{
    for (guint i = 0; i < tables->len; i++) {
        const struct table *table = tables->pdata[i];
        if (!strcmp(table->title, title))
            return table;
    }
    return NULL;
}

const struct cell *table_named_cell(const struct table *table, size_t row, const char *column)
{
    guint index;
    if (!g_ptr_array_find_with_equal_func(table->columns, column, g_str_equal, &index))
        g_error("%s has no column %s", table->title, column);
    return table_cell(table, row, index);
}

const char *table_text(const struct table *table, size_t row, const char *column)
{
    const struct cell *cell = table_named_cell(table, row, column);
    return cell->type == CELL_TEXT ? cell->text : "";
}

uint64_t table_number(const struct table *table, size_t row, const char *column)
{
    const struct cell *cell = table_named_cell(table, row, column);
    return cell->type == CELL_NUMBER || cell->type == CELL_HUNDREDTHS ? cell->number : 0;
}
