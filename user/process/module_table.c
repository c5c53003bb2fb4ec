#include "process/module_table.h"

/* A pass at every addition would be slow with thousands of libraries. */
#define ADDITIONS_PER_PASS 16

struct module_table {
    GHashTable *values;
    GDestroyNotify free_value;
    unsigned additions;
};

struct module_table *module_table_new(GDestroyNotify free_value)
{
    struct module_table *table = g_new(struct module_table, 1);
    *table = (struct module_table){g_hash_table_new(NULL, NULL), free_value, 0};
    return table;
}

/* The value first, as it may borrow from the module. */
static gboolean drop(void *module, void *value, void *table)
{
    ((struct module_table *)table)->free_value(value);
    module_unref(module);
    return TRUE;
}

static gboolean drop_if_evicted(void *module, void *value, void *table)
{
    return module_is_evicted(module) && drop(module, value, table);
}

void module_table_clear(struct module_table *table)
{
    g_hash_table_foreach_remove(table->values, drop, table);
}

void module_table_free(struct module_table *table)
{
    module_table_clear(table);
    g_hash_table_unref(table->values);
    g_free(table);
}

void *module_table_find(const struct module_table *table, const struct module *module)
{
    return g_hash_table_lookup(table->values, module);
}

void module_table_add(struct module_table *table, const struct module *module, void *value)
{
    if (++table->additions % ADDITIONS_PER_PASS == 0)
        g_hash_table_foreach_remove(table->values, drop_if_evicted, table);
    g_hash_table_insert(table->values, (void *)module_ref(module), value);
}
