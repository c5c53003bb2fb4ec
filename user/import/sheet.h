/* The rows of a CSV file of events, however a spreadsheet or an editor has saved it. */
#pragma once

#include "base/error.h"
#include "import/forms.h"

struct sheet_row {
    uint32_t number;                 /* as a spreadsheet counts them */
    char *cells[EVENT_COLUMN_COUNT]; /* trimmed, and empty where there is no value; they may be
                                        changed */
};

typedef bool sheet_row_reader(struct sheet_row *row, void *context, GError **error);

/*
 * Calls `read` for each row under the header that is neither empty nor the header again. If the
 * file stops within a row, that one is left out and `*cut_row` is its number.
 */
bool sheet_read(const char *path, sheet_row_reader *read, void *context, uint32_t *cut_row,
                GError **error);
