/* The blocks that were released last. Read it with the live replay locked. */
#pragma once

#include "replay/replay.h"

#define RELEASES_KEPT 100000

struct released_block {
    struct block block;
    uint64_t address, bytes; /* of what went, which can be part of a mapping */
    uint64_t time;
    uint32_t thread, stack;
};

struct released;

/* Observes `replay` from now on, and must outlast its feeding. Free it with g_free(). */
struct released *released_new(struct replay *replay);

/* The latest of the ledger that held the address, or NULL. */
const struct released_block *released_find(const struct released *released,
                                           const struct replay *replay, uint32_t ledger,
                                           uint64_t address);
bool released_forgot_some(const struct released *released);

/* Whether `address` lies in the `bytes` of a block at `start`. A handle stands only for itself. */
static inline bool block_holds(const struct block *block, uint64_t start, uint64_t bytes,
                               uint64_t address)
{
    return address == start || (!block->is_opaque && address - start < bytes);
}
