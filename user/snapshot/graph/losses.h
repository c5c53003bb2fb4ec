/* Divides the blocks that were not reached into those lost directly, and those that they lead to.
 */
#pragma once

#include "base/address_map.h"
#include "session/snapshot_records.h"
#include "snapshot/graph/marking.h"

/* Zeroed, it says that nothing is lost. */
struct losses {
    /* By block: 0 if it is not lost, else 1 more than the directly lost block that leads to it. */
    uint32_t *causes;
    struct address_map *indirect_bytes; /* uint64_t, by block that is lost directly; unless 0 */
};

/* Of a cycle that nothing points to, one of the larger blocks is lost directly. */
void losses_find(struct losses *losses, const struct marking *marking);
void losses_clear(struct losses *losses);
uint64_t losses_indirect_bytes(const struct losses *losses, uint32_t block);

static inline enum reachability losses_state(const struct losses *losses, uint32_t block)
{
    return !losses->causes || !losses->causes[block] ? REACHABLE
           : losses->causes[block] == block + 1      ? LOST_DIRECTLY
                                                     : LOST_INDIRECTLY;
}

/* Of a lost block; itself if it is lost directly. */
static inline uint32_t losses_cause(const struct losses *losses, uint32_t block)
{
    return losses->causes[block] - 1;
}
