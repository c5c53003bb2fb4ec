#include "analyzers/leaks/outliving.h"

#include "analyzers/usage/residency.h"

struct address_map *followed_blocks_new(void)
{
    return address_map_new(sizeof(struct followed_block));
}

struct followed_block *followed_blocks_add(struct address_map *blocks, const struct change *change)
{
    const struct block *block = change->block;
    bool added;
    struct followed_block *followed = address_map_insert(blocks, block->serial, &added);
    uint64_t count = site_is_sampled(change->site) ? block->weight / MAX(block->size, 1) : 1;
    *followed = (struct followed_block){block->serial, change->address, change->bytes,
                                        MAX(count, 1), .site = block->site};
    return followed;
}

bool followed_blocks_remove(struct address_map *blocks, const struct change *change)
{
    struct followed_block *followed = address_map_find(blocks, change->block->serial);
    if (followed && !(followed->bytes -= change->bytes))
        address_map_take(blocks, change->block->serial, NULL);
    return followed;
}

bool site_may_leak(const struct analysis *analysis, uint32_t site)
{
    bool repeats_heap = site_serves_allocator(analysis, site) &&
                        (catalog_layers(&analysis->replay->catalog) & 1U << LAYER_HEAP);
    return !repeats_heap && analysis->suppressions[site] != SUPPRESSED_BY_USER;
}

bool leak_outranks(const struct ledger *ledger, uint64_t bytes, const struct ledger *other,
                   uint64_t other_bytes)
{
    static const double WEIGHTS[LAYER_COUNT] = {[LAYER_POOL] = 4,
                                                [LAYER_DEVICE] = 2,
                                                [LAYER_HEAP] = 1.5,
                                                [LAYER_DRIVER] = 1,
                                                [LAYER_MAPPING] = 1};
    return !other ||
           WEIGHTS[ledger->layer] * (double)bytes > WEIGHTS[other->layer] * (double)other_bytes;
}
