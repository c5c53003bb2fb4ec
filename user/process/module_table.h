/*
 * What one thread has worked out for each module. It holds a reference to each, and as it grows it
 * drops those that their cache has evicted.
 */
#pragma once

#include "process/module.h"

struct module_table;

struct module_table *module_table_new(GDestroyNotify free_value);
void module_table_free(struct module_table *table);
void module_table_clear(struct module_table *table);

/* NULL if it has none. `module` may be NULL. */
void *module_table_find(const struct module_table *table, const struct module *module);
/* For a module that is not in it. Takes `value`, and may free those of evicted modules. */
void module_table_add(struct module_table *table, const struct module *module, void *value);
