#include "output/html/page_rows.h"

#include <string.h>

#include "base/numbers.h"

#define CELL_BYTES 8

struct claim {
    size_t row, place; /* in the table, and among its ledger's rows */
    uint64_t size;
};

static size_t row_bytes(const struct table *table, size_t row)
{
    size_t bytes = 0;
    for (size_t column = 0; column < table->columns->len; column++) {
        const struct cell *cell = table_cell(table, row, column);
        bytes += CELL_BYTES + (cell->type == CELL_TEXT ? strlen(cell->text) : 0);
    }
    return bytes;
}

static bool same_cells(const struct cell *a, const struct cell *b)
{
    return a->type == b->type &&
           (a->type == CELL_TEXT ? !strcmp(a->text, b->text) : a->number == b->number);
}

/* Rows are grouped and weighed by whichever of these columns the table has. */
static void fill_claims(const struct table *table, struct claim *claims)
{
    size_t rows = table_rows(table);
    g_autofree bool *begins_group = g_new0(bool, rows);
    for (unsigned column = 0; column < table->shown; column++) {
        const char *name = table->columns->pdata[column];
        bool groups = g_strv_contains(TEXTS("PID", "LAYER", "DEVICE"), name);
        bool weighs = g_strv_contains(TEXTS("BYTES", "PEAK BYTES"), name);
        for (size_t row = 0; row < rows; row++) {
            const struct cell *cell = table_cell(table, row, column);
            begins_group[row] |=
                row && groups && !same_cells(cell, table_cell(table, row - 1, column));
            if (weighs && cell->type == CELL_NUMBER)
                claims[row].size = claims[row].size ?: cell->number;
        }
    }
    for (size_t row = 0; row < rows; row++) {
        claims[row].row = row;
        claims[row].place = !row || begins_group[row] ? 0 : claims[row - 1].place + 1;
    }
}

static int compare_claims(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;
    return COMPARE(a->place, b->place) ?: COMPARE(b->size, a->size) ?: COMPARE(a->row, b->row);
}

bool *page_rows_choose(const struct table *table, size_t room)
{
    size_t rows = table_rows(table), bytes = 0;
    bool *chosen = g_new0(bool, rows + 1);
    for (size_t row = 0; row < rows && bytes <= room; row++)
        bytes += row_bytes(table, row);
    if (bytes <= room)
        return memset(chosen, true, rows);

    g_autofree struct claim *claims = g_new0(struct claim, rows);
    fill_claims(table, claims);
    qsort(claims, rows, sizeof *claims, compare_claims);
    bytes = 0;
    for (size_t i = 0; i < rows && (bytes += row_bytes(table, claims[i].row)) <= room; i++)
        chosen[claims[i].row] = true;
    return chosen;
}
