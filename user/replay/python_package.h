/* Notes each Python process that ran without the memtrace package, if an option depends on it. */
#pragma once

#include "replay/catalog.h"

/* For a record that the catalog has already taken. */
void python_package_feed(struct catalog *catalog, const struct record *record);
/* The interpreter, as an executable or a library. */
bool module_is_python(const struct catalog_module *module);
bool image_runs_python(const struct image *image);
