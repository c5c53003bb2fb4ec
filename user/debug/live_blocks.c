#include "debug/live_blocks.h"

#include "base/range_map.h"
#include "debug/released.h"

GArray *live_blocks_list(const struct ledger *ledger)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(struct live_block));
    struct live_block live;
    for (const struct range *range = ledger->ranges ? range_map_next(ledger->ranges, 0) : NULL;
         range; range = range_map_next(ledger->ranges, range->end)) {
        live = (struct live_block){range->value, range->start, range->end - range->start};
        g_array_append_val(list, live);
    }
    size_t position = 0;
    while (ledger->blocks &&
           (live.block = block_table_next(ledger->blocks, &position, &live.address))) {
        live.bytes = live.block->size;
        g_array_append_val(list, live);
    }
    return list;
}

bool live_block_holds(const struct live_block *live, uint64_t address)
{
    return live->block && block_holds(live->block, live->address, live->bytes, address);
}

struct live_block live_block_at_or_below(const struct ledger *ledger, uint64_t address)
{
    g_autoptr(GArray) list = live_blocks_list(ledger);
    struct live_block found = {0};
    for (guint i = 0; i < list->len; i++) {
        const struct live_block *live = &g_array_index(list, struct live_block, i);
        bool holds = live_block_holds(live, address), held = live_block_holds(&found, address);
        if (live->address > address || (live->block->is_opaque && !holds))
            continue;
        /* Blocks of a pool can lie in one another, and the inner one tells more. */
        if (holds != held ? holds : live->address >= found.address)
            found = *live;
    }
    return found;
}
