/* Tables as one JSON object, keyed by their titles. */
#pragma once

#include "base/table.h"

/* The caller checks the stream for errors. */
void json_write(FILE *stream, const GPtrArray *tables);
void json_write_cell(FILE *stream, const struct cell *cell);
