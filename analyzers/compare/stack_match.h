/*
 * Pairs the call stacks of two replays by the names of their functions, which outlast a change of
 * addresses, processes and line numbers.
 */
#pragma once

#include "analyzers/compare/compare.h"
#include "replay/call_stacks.h"

/* One stack in one layer and device, summed over the processes. Sampled blocks are left out. */
struct matched_stack {
    uint32_t site[SIDE_COUNT]; /* one that prints as it does; 0 on a side that lacks it */
    struct amount amounts[SIDE_COUNT][STACK_MEASURES];
};

/* Every stack of `layers` in either side, changed or not, as struct matched_stack. Unref it. */
GArray *stacks_match(const struct compared sides[SIDE_COUNT], unsigned layers);

/* The side to print it from. */
static inline enum side matched_side(const struct matched_stack *stack)
{
    return stack->site[SIDE_OTHER] ? SIDE_OTHER : SIDE_BASE;
}
