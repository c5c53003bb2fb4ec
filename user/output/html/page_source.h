/* The page's `source`: the code around a finding's line, for --source. */
#pragma once

#include "base/table.h"
#include "replay/catalog.h"

/* `source` is "file:line", and may be NULL. A file that cannot be shown gets a row with no lines.
 */
void page_add_source(GPtrArray *tables, const struct catalog *catalog, const char *source);
