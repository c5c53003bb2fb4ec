/* Finds the site of an allocation. For the replay alone. */
#pragma once

#include "replay/replay.h"

/* The site of blocks from before the window, which are kept only to recognise their release. */
#define NO_SITE 0

/* The value of a range in the mapping layer. */
struct mapping {
    struct block block;
    uint64_t shared_object;
    uint64_t shared_bias; /* an address plus this is its offset in the object */
};

/* Those of an allocation's flags that its layer can have. */
static inline uint32_t site_flags(const struct ledger *ledger, uint32_t flags)
{
    return flags &
           (ledger->layer == LAYER_MAPPING ? BLOCK_BACKS_HEAP : BLOCK_SAMPLED | BLOCK_MANAGED);
}

/* For a site that is not its stack's latest. It may be a new one. */
uint32_t site_look_up(struct replay *replay, uint32_t ledger, uint32_t stack, uint32_t flags);

static inline uint32_t site_find(struct replay *replay, uint32_t ledger, uint32_t stack,
                                 uint32_t flags)
{
    uint32_t latest = *SLOT(replay->latest_sites, uint32_t, stack);
    const struct site *guess = replay_site(replay, latest);
    if (guess->ledger == ledger && guess->flags == flags)
        return latest;
    return site_look_up(replay, ledger, stack, flags);
}
