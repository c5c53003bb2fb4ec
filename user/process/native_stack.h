/* Native stacks as the collector holds them. */
#pragma once

#include "abi/python_state.h"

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
    uint64_t ips[MAX_FRAMES];    /* its native frames; in an image with Python, all that is kept */
    uint32_t slots[STACK_SLOTS]; /* see KEPT_HAS_SLOT */
    /* In an image with Python, `stacks` has only the entries that python_merge.h describes. */
    uint32_t view; /* that they are for; 0 if there are none */
    uint32_t word_count;
    struct merge_point {
        uint16_t kind, words_left;
    } points[MAX_FRAMES + 1];   /* by depth */
    uint64_t words[MAX_FRAMES]; /* its Python frames, outermost first */
    enum walk_end end;
};
