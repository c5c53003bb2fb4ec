/* A symbolizer for each module that is asked about. For one thread at a time. */
#pragma once

#include "binary/symbolizer.h"
#include "process/module.h"

struct symbolizers;

/* `symbol_paths` is NULL, or ends in NULL. It is borrowed, and may grow. */
struct symbolizers *symbolizers_new(const GPtrArray *symbol_paths);
void symbolizers_free(struct symbolizers *symbolizers);

/* Where the module's separate debug file is sought. */
struct debug_search symbolizers_search(const struct symbolizers *symbolizers,
                                       const struct module *module);
/* It lasts until the next call. */
struct symbolizer *symbolizers_get(struct symbolizers *symbolizers, const struct module *module);
/* symbolizer_lookup(), for a run-time address in a range that has a module. */
GArray *symbolizers_lookup(struct symbolizers *symbolizers, const struct code_range *range,
                           uint64_t address);
