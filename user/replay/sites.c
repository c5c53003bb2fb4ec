#include "replay/sites.h"

#include <string.h>

#include "base/address_map.h"

uint32_t site_look_up(struct replay *replay, uint32_t ledger, uint32_t stack, uint32_t flags)
{
    uint32_t *latest = SLOT(replay->latest_sites, uint32_t, stack);
    /* Most stacks only ever have one site, and then it never enters the map. */
    if (*latest) {
        const struct site *other = replay_site(replay, *latest);
        bool added;
        uint32_t *known =
            address_map_insert(replay->site_ids, (uint64_t)other->ledger << 32 | stack, &added);
        if (added)
            memset(known, 0, sizeof(uint32_t[ALL_BLOCK_FLAGS + 1]));
        known[other->flags] = *latest;
        known = address_map_find(replay->site_ids, (uint64_t)ledger << 32 | stack);
        if (known && known[flags])
            return *latest = known[flags];
    }
    struct site site = {.ledger = ledger, .stack = stack, .flags = flags};
    g_array_append_val(replay->sites, site);
    return *latest = replay->sites->len - 1;
}
