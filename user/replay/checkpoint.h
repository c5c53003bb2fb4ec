/* Replays the records that only a checkpoint has (session/checkpoint_records.h). */
#pragma once

#include "replay/replay.h"

/* For the replay alone. Records of other kinds are ignored. */
void checkpoint_feed(struct replay *replay, const struct record *record);

struct listed_allocation {
    struct allocation_record record;
    uint64_t serial;
    uint32_t site;
};

/* The live blocks of a ledger, as the records that would make them again, oldest first. */
GArray *checkpoint_list_blocks(const struct replay *replay, const struct ledger *ledger);
/* The sums of a ledger or a total, with neither's name. */
struct totals_record checkpoint_totals(const struct figures *figures, const struct usage *usage);
