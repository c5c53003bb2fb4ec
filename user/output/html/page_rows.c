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

static bool follows_in_ledger(const struct table *table, size_t row)
{
    return row && table_number(table, row, "PID") == table_number(table, row - 1, "PID") &&
           !strcmp(table_text(table, row, "LAYER"), table_text(table, row - 1, "LAYER")) &&
           !strcmp(table_text(table, row, "DEVICE"), table_text(table, row - 1, "DEVICE"));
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

    g_autofree struct claim *claims = g_new(struct claim, rows);
    for (size_t row = 0; row < rows; row++)
        claims[row] = (struct claim){
            row, follows_in_ledger(table, row) ? claims[row - 1].place + 1 : 0,
            table_number(table, row, "BYTES") ?: table_number(table, row, "PEAK BYTES")};
    qsort(claims, rows, sizeof *claims, compare_claims);
    bytes = 0;
    for (size_t i = 0; i < rows && (bytes += row_bytes(table, claims[i].row)) <= room; i++)
        chosen[claims[i].row] = true;
    return chosen;
}
