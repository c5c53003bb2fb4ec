/* Native stacks as the collector holds them. */
#pragma once

#include "abi/event.h"

/* Of a stopped thread; see stack_walk.h. */
struct native_stack {
    enum walk_end end;
    uint32_t count;
    uint64_t frames[MAX_FRAMES]; /* as in an event: the innermost first */
};

/* The session's stacks for each depth of the last stack from a source, outermost first. */
struct stack_memo {
    uint32_t depth;
    uint32_t stacks[MAX_FRAMES + 1]; /* [0] is the root */
    uint64_t ips[MAX_FRAMES]; /* its native frames; in an image with Python, all that is kept */
};
