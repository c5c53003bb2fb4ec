/* The text of the source line that a finding names. */
#pragma once

#include "replay/catalog.h"

/*
 * For "file:line": that line and up to `context` on each side, of which the first has the number
 * `*first`. NULL unless the file is here and has not changed since the recording. Free it.
 */
GStrv source_lines(const struct catalog *catalog, const char *source, unsigned context,
                   uint64_t *first);
/* The same for the line alone, without its indentation. */
char *source_text(const struct catalog *catalog, const char *source);
