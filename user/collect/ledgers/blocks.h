/* Records the blocks of one ledger, so that each release in the session matches an allocation. */
#pragma once

#include "collect/ledgers/call.h"
#include "collect/ledgers/record_sink.h"

struct block_ledger;

/* `filter` is the engine's, if the ledger's blocks are counted in it; otherwise NULL. */
struct block_ledger *block_ledger_new(struct record_sink *sink, uint32_t id, uint32_t *filter);
void block_ledger_free(struct block_ledger *ledger);

void block_ledger_apply(struct block_ledger *ledger, const struct call *call);

/* Before the first call. Without it, the rest know of no block. */
void block_ledger_keep_details(struct block_ledger *ledger);
bool block_ledger_is_empty(const struct block_ledger *ledger);
/* False if the threshold or sampling may have left a block out. */
bool block_ledger_has_every_block(const struct block_ledger *ledger,
                                  const struct capture_settings *settings);
/* Appends a struct recorded_block for each live block. */
void block_ledger_list(struct block_ledger *ledger, GArray *blocks);

/* For sweeper.h. This keeps the stacks of calls in progress, and begins a pass over the blocks. */
void block_ledger_keep_ids(struct block_ledger *ledger);
/* Goes on with the pass for up to `most` blocks. Returns how many it has seen. */
size_t block_ledger_keep_more(struct block_ledger *ledger, size_t most);
