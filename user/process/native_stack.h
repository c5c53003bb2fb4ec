/* The native stack of a stopped thread; see ptrace/stack_walk.h. */
#pragma once

#include "abi/event.h"

struct native_stack {
    enum walk_end end;
    uint32_t count;
    uint64_t frames[MAX_FRAMES]; /* as in an event: the innermost first */
};
