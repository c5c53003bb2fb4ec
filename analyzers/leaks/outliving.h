/* What the two leak analyses share: blocks that are followed to see if they outlive a moment. */
#pragma once

#include "analyzers/core/analyzer.h"
#include "base/address_map.h"

/* The values of an address_map whose keys are serial numbers. */
struct followed_block {
    uint64_t serial, address;
    uint64_t bytes; /* by weight, and less what has been unmapped */
    uint64_t count; /* the blocks that it stands for */
    uint32_t site;
    uint32_t operator_name; /* a string, or 0 */
};

struct address_map *followed_blocks_new(void);
struct followed_block *followed_blocks_add(struct address_map *blocks, const struct change *change);
/* False if the block is not among them. */
bool followed_blocks_remove(struct address_map *blocks, const struct change *change);

/* Not if it is suppressed, or is a mapping that would only repeat what the heap's blocks show. */
bool site_may_leak(const struct analysis *analysis, uint32_t site);
/*
 * Whether `bytes` in one ledger make a better finding than those in another. The same memory often
 * shows in several layers, and then the one nearest to the program wins.
 */
bool leak_outranks(const struct ledger *ledger, uint64_t bytes, const struct ledger *other,
                   uint64_t other_bytes);
