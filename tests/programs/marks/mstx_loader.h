/* Loads its tool as mstx's headers do, and calls through the same tables. */
#pragma once

#include <dlfcn.h>

#include "../truth.h"
#include "mstx_double.h"

static const unsigned SIZES[] = {0, CORE_END + 1, DOMAIN_END + 1, REGIONS_UNREGISTER + 1};
static slot functions[4][8], *tables[4][8];

#define CALL(module, index, result, types, ...) \
    ((result(*) types)function(MODULE_##module, index))(__VA_ARGS__)
#define CREATE(name) CALL(DOMAIN, DOMAIN_CREATE, void *, (const char *), name)
#define ON_MEMORY(index, domain, operand) \
    CALL(MEMORY, index, void, (void *, const void *), domain, operand)

static int get_table(int module, slot ***table, unsigned *size)
{
    if (module < MODULE_CORE || module > MODULE_MEMORY)
        return 1;
    for (unsigned i = 1; i < SIZES[module]; i++)
        tables[module][i] = &functions[module][i];
    *table = tables[module];
    *size = SIZES[module];
    return 0;
}

static slot function(int module, int index)
{
    static int (*start)(table_getter *);
    if (!start) {
        start = dlsym(dlopen(getenv("MSTX_INJECTION_PATH"), RTLD_LAZY), "InitInjectionMstx");
        MUST(start && start(get_table) == 0);
    }
    MUST(functions[module][index]);
    return functions[module][index];
}
