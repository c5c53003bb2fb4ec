/* Puts an event's Python frames in the place of the interpreter's native ones. */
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
