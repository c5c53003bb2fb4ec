/* Notes each Python process that ran without the memtrace package, if an option depends on it. */
#pragma once

#include "replay/catalog.h"

/* For a record that the catalog has already taken. */
void python_package_feed(struct catalog *catalog, const struct record *record);
/* Whether the interpreter itself allocates there, and no extension. */
bool stack_makes_python_objects(const struct catalog *catalog, uint32_t stack);
bool image_runs_python(const struct image *image);
