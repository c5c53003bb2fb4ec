#include "base/table.h"

#include <inttypes.h>
#include <string.h>

static void clear_cell(void *pointer)
{
    struct cell *cell = pointer;
    if (cell->type == CELL_TEXT)
        g_free(cell->text);
    else if (cell->type == CELL_LIST)
        g_strfreev(cell->list);
}

struct table *table_new(const char *title, enum table_shape shape)
{
    struct table *table = g_new(struct table, 1);
    *table = (struct table){title,
                            shape,
                            g_ptr_array_new(),
                            0,
                            g_array_new(FALSE, FALSE, sizeof(struct cell)),
                            .page_only = g_ascii_islower(*title)};
    g_array_set_clear_func(table->cells, clear_cell);
    return table;
}

void table_free(struct table *table)
{
    g_ptr_array_unref(table->columns);
    g_array_unref(table->cells);
    g_free(table);
}

void table_add_columns(struct table *table, ...)
{
    va_list names;
    va_start(names, table);
    for (char *name; (name = va_arg(names, char *));)
        g_ptr_array_add(table->columns, name);
    va_end(names);
    table->shown = table->columns->len;
}

void table_add_hidden_column(struct table *table, const char *name)
{
    g_ptr_array_add(table->columns, (char *)name);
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

static const struct cell *named_cell(const struct table *table, size_t row, const char *name)
{
    static const struct cell empty;
    guint column;
    if (!g_ptr_array_find_with_equal_func(table->columns, name, g_str_equal, &column))
        return &empty;
    return table_cell(table, row, column);
}

const char *table_text(const struct table *table, size_t row, const char *column)
{
    const struct cell *cell = named_cell(table, row, column);
    return cell->type == CELL_TEXT ? cell->text : "";
}

uint64_t table_number(const struct table *table, size_t row, const char *column)
{
    const struct cell *cell = named_cell(table, row, column);
    return cell->type == CELL_NUMBER || cell->type == CELL_HUNDREDTHS ? cell->number : 0;
}

int64_t table_change(const struct table *table, size_t row, const char *column)
{
    const struct cell *cell = named_cell(table, row, column);
    return cell->type == CELL_CHANGE ? cell->change : 0;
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

static void free_element(void *table)
{
    table_free(table);
}

GPtrArray *tables_new(void)
{
    return g_ptr_array_new_with_free_func(free_element);
}

const struct table *tables_find(const GPtrArray *tables, const char *title)
{
    for (guint i = 0; i < tables->len; i++) {
        const struct table *table = tables->pdata[i];
        if (!strcmp(table->title, title))
            return table;
    }
    return NULL;
}
