/* Writes a file whole or not at all. */
#pragma once

#include "base/error.h"
#include "base/table.h"

typedef void tables_writer(FILE *stream, const GPtrArray *tables);

/* Whatever had that name is replaced, and a symbolic link is never followed. */
bool output_file_write(const char *path, tables_writer *write, const GPtrArray *tables,
                       GError **error);
