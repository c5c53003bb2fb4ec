/*
 * Pairs the call stacks of two replays by the names of their functions, which outlast a change of
 * addresses, processes and line numbers.
 */
#pragma once

#include "analyzers/compare/compare.h"
#include "replay/call_stacks.h"

/* One stack in one layer and device, summed over the processes. */
struct matched_stack {
    uint32_t site[SIDE_COUNT]; /* one that prints as it does; 0 on a side that lacks it */
    struct sampled_amount amounts[SIDE_COUNT][STACK_MEASURES];
    bool has_changed[STACK_MEASURES]; /* set by compare_stacks() */
};

/* Every stack in either side, changed or not, as struct matched_stack. Unref it. */
GArray *stacks_match(const struct comparison *comparison);

/* The side to print it from. */
static inline enum side matched_side(const struct matched_stack *stack)
{
    return stack->site[SIDE_OTHER] ? SIDE_OTHER : SIDE_BASE;
}
