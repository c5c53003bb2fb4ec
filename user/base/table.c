#include "base/table.h"

#include <inttypes.h>

static void clear_cell(void *pointer)
{
    struct cell *cell = pointer;
    if (cell->type == CELL_TEXT)
        g_free(cell->text);
    else if (cell->type == CELL_LIST)
        g_strfreev(cell->list);
}

static void free_table(void *pointer)
{
    struct table *table = pointer;
    g_ptr_array_unref(table->columns);
    g_array_unref(table->cells);
    g_free(table);
}

GPtrArray *tables_new(void)
{
    return g_ptr_array_new_with_free_func(free_table);
}

struct table *tables_append(GPtrArray *tables, const char *title, enum table_shape shape,
                            const char *const *columns)
{
    struct table *table = g_new(struct table, 1);
    *table = (struct table){title, shape, g_ptr_array_new(),
                            .cells = g_array_new(FALSE, FALSE, sizeof(struct cell)),
                            .page_only = g_ascii_islower(*title)};
    g_array_set_clear_func(table->cells, clear_cell);
    table_add_column_list(table, columns, true);
    g_ptr_array_add(tables, table);
    return table;
}

void table_add_column_list(struct table *table, const char *const *names, bool shown)
{
    for (; names && *names; names++) {
        g_ptr_array_add(table->columns, (char *)*names);
        table->shown += shown;
    }
}

struct table *table_field(struct table *table, const char *name)
{
    table_add_column_list(table, TEXTS(name), true);
    return table;
}

static void put(struct table *table, struct cell cell)
{
    g_array_append_val(table->cells, cell);
}

void table_put_text(struct table *table, const char *text)
{
    put(table, (struct cell){text ? CELL_TEXT : CELL_EMPTY, .text = g_strdup(text)});
}

void table_put_number(struct table *table, uint64_t number)
{
    put(table, (struct cell){CELL_NUMBER, .number = number});
}

void table_put_if(struct table *table, bool present, uint64_t number)
{
    put(table, (struct cell){present ? CELL_NUMBER : CELL_EMPTY, .number = number});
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

void table_put_flag(struct table *table, bool flag)
{
    table_put_text(table, flag ? "yes" : "no");
}

void table_put_hundredths(struct table *table, uint64_t hundredths)
{
    put(table, (struct cell){CELL_HUNDREDTHS, .number = hundredths});
}

void table_put_change(struct table *table, int64_t change)
{
    put(table, (struct cell){CELL_CHANGE, .change = change});
}

void table_put_list(struct table *table, const GPtrArray *texts)
{
    char **list = g_new0(char *, texts->len + 1);
    for (guint i = 0; i < texts->len; i++)
        list[i] = g_strdup(texts->pdata[i]);
    put(table, (struct cell){CELL_LIST, .list = list});
}

size_t table_rows(const struct table *table)
{
    return table->columns->len ? table->cells->len / table->columns->len : 0;
}

const struct cell *table_cell(const struct table *table, size_t row, size_t column)
{
    return &g_array_index(table->cells, struct cell, row * table->columns->len + column);
}

char *cell_format(const struct cell *cell)
{
    if (cell->type == CELL_CHANGE)
        return g_strdup_printf("%" PRId64, cell->change);
    if (cell->type == CELL_NUMBER)
        return g_strdup_printf("%" PRIu64, cell->number);
    if (cell->type == CELL_HUNDREDTHS)
        return g_strdup_printf("%" PRIu64 ".%02" PRIu64, cell->number / 100, cell->number % 100);
    return g_strdup(cell->type == CELL_TEXT ? cell->text : "");
}
