/*
 * Puts an event's Python frames in the place of the interpreter's native ones. Those that run and
 * call code are left out: they change as code warms up, which would split one leak into several
 * rows.
 */
#pragma once

#include "process/module.h"
#include "process/native_stack.h"

struct merged_stack {
    enum walk_end end;
    uint32_t count;
    uint64_t frames[2 * MAX_FRAMES]; /* innermost first; addresses, and words of python_state.h */
};

/* `python` is the interpreter's range. Keeps the memo's `ips`. */
void python_merge(const struct code_range *python, struct stack_memo *memo,
                  const struct event *event, struct merged_stack *merged);
