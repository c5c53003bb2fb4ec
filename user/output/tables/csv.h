/* Tables as report.csv has them: valid UTF-8, and inert in a spreadsheet. */
#pragma once

#include "base/error.h"
#include "base/table.h"

/* The caller checks the stream for errors. */
void csv_write_tables(FILE *stream, const GPtrArray *tables);
bool csv_write_file(const char *path, const GPtrArray *tables, GError **error);
