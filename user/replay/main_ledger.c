#include "replay/main_ledger.h"

#include <string.h>

#include "session/layers.h"

bool ledger_is_idle(const struct ledger *ledger)
{
    /* Mappings that only hold the heap were not asked for by the program. */
    return ledger->layer == LAYER_MAPPING
               ? ledger->figures.peak_bytes <= ledger->heap_backing_bytes
               : !ledger->figures.allocated.count && !ledger->usage.allocated_bytes;
}

/* Lowest for the best. */
static unsigned rank(const struct ledger *ledger)
{
    static const unsigned RANKS[LAYER_COUNT] = {[LAYER_DEVICE] = 1,
                                                [LAYER_POOL] = 2,
                                                [LAYER_DRIVER] = 3,
                                                [LAYER_HEAP] = 4,
                                                [LAYER_MAPPING] = 5};
    bool is_device_pool = ledger->layer == LAYER_POOL && strcmp(ledger->device, HOST_DEVICE) != 0;
    return (is_device_pool ? 0 : RANKS[ledger->layer]) +
           (ledger_is_idle(ledger) ? LAYER_COUNT + 1 : 0);
}

bool ledger_outranks(const struct ledger *ledger, const struct ledger *other)
{
    if (!other)
        return true;
    if (rank(ledger) != rank(other))
        return rank(ledger) < rank(other);
    return ledger->usage.peak_bytes > other->usage.peak_bytes;
}

const struct ledger *replay_main_ledger(const struct replay *replay)
{
    const struct ledger *best = NULL;
    for (guint id = 1; id < replay->ledgers->len; id++)
        if (ledger_outranks(replay_ledger(replay, id), best))
            best = replay_ledger(replay, id);
    return best;
}
