/* What a pool or a driver holds beyond the blocks that it has handed out. */
#pragma once

#include "analyzers/core/analyzer.h"

struct holdings {
    uint64_t held, used;
};

struct overhead {
    bool is_known; /* whether the two figures can be compared */
    struct holdings at_peak, at_end;
};

static inline uint64_t holdings_excess(struct holdings holdings)
{
    return holdings.held - MIN(holdings.used, holdings.held);
}

/* False if the ledger has no such figures. */
typedef bool overhead_measure(void *state, const struct replay *replay, const struct ledger *ledger,
                              struct overhead *overhead);

/* Adds a finding on the largest, if any is above zero. */
void overheads_add_finding(struct analysis *analysis, const char *label, overhead_measure *measure,
                           void *state);
