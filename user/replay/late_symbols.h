/* Names from files that are available now, for frames that the session has no name or line for. */
#pragma once

#include "replay/catalog.h"

/* `symbol_paths` ends in NULL, or is NULL. Warns where only another build of a module is found. */
void late_symbols_add(struct catalog *catalog, const char *const *symbol_paths);
/* The same from debuginfod's servers, for each module with a frame that still has no line. */
void late_symbols_fetch(struct catalog *catalog);
/* Gives a frame what symbolizer_lookup() has found, unless that tells less than it has. */
void late_symbols_name_frame(struct catalog *catalog, uint32_t id, const GArray *symbols);
