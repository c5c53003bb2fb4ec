#include "debug/released.h"

struct released {
    uint64_t count;
    struct released_block ring[RELEASES_KEPT];
};

static void remember(void *state, const struct replay *replay, const struct change *change)
{
    struct released *released = state;
    if (change->cause != CHANGE_RELEASED)
        return;
    released->ring[released->count++ % RELEASES_KEPT] = (struct released_block){
        .block = *change->block,
        .address = change->address,
        .bytes = change->ledger->ranges ? change->bytes : change->block->size,
        .time = change->time,
        .thread = replay->releasing_thread,
        .stack = replay->releasing_stack,
    };
}

struct released *released_new(struct replay *replay)
{
    struct released *released = g_new0(struct released, 1);
    replay_observe(replay, (struct observer){.changed = remember, .state = released});
    return released;
}

const struct released_block *released_find(const struct released *released,
                                           const struct replay *replay, uint32_t ledger,
                                           uint64_t address)
{
    for (uint64_t age = 1; age <= MIN(released->count, RELEASES_KEPT); age++) {
        const struct released_block *old = &released->ring[(released->count - age) % RELEASES_KEPT];
        if (block_holds(&old->block, old->address, old->bytes, address) &&
            replay_site(replay, old->block.site)->ledger == ledger)
            return old;
    }
    return NULL;
}

bool released_forgot_some(const struct released *released)
{
    return released->count > RELEASES_KEPT;
}
