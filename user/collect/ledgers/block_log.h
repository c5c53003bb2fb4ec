/*
 * The sizes and stacks of a ledger's live heap blocks, which only a snapshot needs. Allocations are
 * appended, and releases cost no look-up: the log is compacted against the set of live addresses
 * when most of it is dead.
 */
#pragma once

#include <glib.h>

#include "base/address_set.h"

/* So that a small log is not compacted all the time. */
#define BLOCK_LOG_SLACK 4096

struct logged_block {
    uint64_t address, size;
    uint32_t stack;
    uint32_t weight; /* 0 unless it is more than the size */
};

/* Starts zeroed. */
struct block_log {
    struct logged_block *blocks;
    size_t length, room, live_count;
};

void block_log_clear(struct block_log *log);
/* Leaves one entry for each address in `live`: the newest. None gets a higher index. */
void block_log_compact(struct block_log *log, struct address_set *live);
void block_log_make_room(struct block_log *log, struct address_set *live);

/* After its address has been added to `live`. */
static inline void block_log_add(struct block_log *log, struct address_set *live,
                                 struct logged_block block)
{
    if (G_UNLIKELY(log->length == log->room))
        block_log_make_room(log, live);
    log->blocks[log->length++] = block;
    log->live_count++;
}

/* After its address has been taken from `live`. */
static inline void block_log_remove(struct block_log *log, uint64_t address)
{
    log->live_count -= log->live_count > 0;
    if (log->length && log->blocks[log->length - 1].address == address)
        log->length--;
}
