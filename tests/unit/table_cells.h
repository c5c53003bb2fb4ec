/* Reads back the tables that a report would write. A column that is not there fails the test. */
#pragma once

#include "base/table.h"

/* NULL if there is none. */
const struct table *tables_find(const GPtrArray *tables, const char *title);
const struct cell *table_named_cell(const struct table *table, size_t row, const char *column);
/* "" or 0 where the cell is of another type. */
const char *table_text(const struct table *table, size_t row, const char *column);
uint64_t table_number(const struct table *table, size_t row, const char *column);
