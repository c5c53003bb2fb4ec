/* A ledger's live blocks by place, alike in every layer. Valid while the replay stands still. */
#pragma once

#include "replay/replay.h"

struct live_block {
    const struct block *block; /* NULL for none */
    uint64_t address, bytes;   /* a mapping's may be what is left of it */
};

/* struct live_block, in no order. */
GArray *live_blocks_list(const struct ledger *ledger);
/* The one that holds the address; or else the one that ends nearest below it. */
struct live_block live_block_at_or_below(const struct ledger *ledger, uint64_t address);
bool live_block_holds(const struct live_block *live, uint64_t address);
