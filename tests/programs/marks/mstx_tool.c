/* Another mstx tool, whose handles for regions are not their addresses. */
#include "../truth.h"
#include "mstx_double.h"

static char handles[16];

static void register_regions(void *domain, const struct register_batch *batch)
{
    (void)domain;
    for (size_t i = 0; i < batch->count; i++)
        batch->handles[i] = &handles[i];
    say("tool_regions %zu\n", batch->count);
}

int InitInjectionMstx(table_getter *get_table)
{
    slot **table = NULL;
    unsigned size = 0;
    MUST(get_table(MODULE_MEMORY, &table, &size) == 0);
    *table[REGIONS_REGISTER] = (slot)register_regions;
    return 0;
}
