#include "process/symbolizers.h"

#include "process/module_table.h"

struct symbolizers {
    struct module_table *by_module;
    const GPtrArray *symbol_paths;
    guint paths_known;
};

struct symbolizers *symbolizers_new(const GPtrArray *symbol_paths)
{
    struct symbolizers *symbolizers = g_new(struct symbolizers, 1);
    *symbolizers =
        (struct symbolizers){module_table_new((GDestroyNotify)symbolizer_free), symbol_paths, 0};
    return symbolizers;
}

void symbolizers_free(struct symbolizers *symbolizers)
{
    module_table_free(symbolizers->by_module);
    g_free(symbolizers);
}

struct debug_search symbolizers_search(const struct symbolizers *symbolizers,
                                       const struct module *module)
{
    const GPtrArray *paths = symbolizers->symbol_paths;
    return (struct debug_search){module->root_fd, paths ? (const char *const *)paths->pdata : NULL};
}

struct symbolizer *symbolizers_get(struct symbolizers *symbolizers, const struct module *module)
{
    if (symbolizers->symbol_paths && symbolizers->paths_known != symbolizers->symbol_paths->len) {
        module_table_clear(symbolizers->by_module);
        symbolizers->paths_known = symbolizers->symbol_paths->len;
    }
    struct symbolizer *symbolizer = module_table_find(symbolizers->by_module, module);
    if (!symbolizer) {
        struct debug_search search = symbolizers_search(symbolizers, module);
        symbolizer = symbolizer_new(module->file, &search);
        module_table_add(symbolizers->by_module, module, symbolizer);
    }
    return symbolizer;
}

GArray *symbolizers_lookup(struct symbolizers *symbolizers, const struct code_range *range,
                           uint64_t address)
{
    return symbolizer_lookup(symbolizers_get(symbolizers, range->module), address - range->bias);
}
