#include "collect/ledgers/block_log.h"

#include <string.h>

#define FIRST_ROOM 64

void block_log_clear(struct block_log *log)
{
    g_free(log->blocks);
}

void block_log_compact(struct block_log *log, struct address_set *live)
{
    /* Newest first. An address is out of the set meanwhile, so that its older entries are not. */
    size_t first = log->length;
    for (size_t i = log->length; i-- > 0;)
        if (address_set_remove(live, log->blocks[i].address))
            log->blocks[--first] = log->blocks[i];
    log->length = log->live_count = log->length - first;
    if (first)
        memmove(log->blocks, log->blocks + first, log->length * sizeof *log->blocks);
    for (size_t i = 0; i < log->length; i++)
        address_set_add(live, log->blocks[i].address);
}

void block_log_make_room(struct block_log *log, struct address_set *live)
{
    if (log->length >= BLOCK_LOG_SLACK && log->length >= 3 * log->live_count / 2)
        block_log_compact(log, live);
    size_t room = MAX(2 * log->length, log->room < BLOCK_LOG_SLACK ? FIRST_ROOM : BLOCK_LOG_SLACK);
    if (room != log->room)
        log->blocks = g_renew(struct logged_block, log->blocks, room);
    log->room = room;
}
