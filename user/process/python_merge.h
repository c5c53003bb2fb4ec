/*
 * Puts an event's Python frames in the place of the interpreter's native ones. Those that run and
 * call code are left out: they change as code warms up, which would split one leak into several
 * rows.
 *
 * At most native frames, what a stack becomes from there outward does not depend on what lies
 * inside. There the last stack's result serves again.
 */
#pragma once

#include "process/module.h"
#include "process/native_stack.h"

struct merged_stack {
    enum walk_end end;
    /* If not 0, the frames go on as the last stack did from this native depth. */
    uint32_t kept_depth;
    uint32_t count;
    uint64_t frames[2 * MAX_FRAMES]; /* innermost first; addresses, and words of python_state.h */
    uint16_t depths[2 * MAX_FRAMES]; /* by frame: the `kept_depth` that would name it; or 0 */
};

/*
 * `python` is the interpreter's range. Keeps all of the memo but `stacks` and `view`. Nothing of
 * the last stack is reused unless `view` is set.
 */
void python_merge(const struct code_range *python, struct stack_memo *memo,
                  const struct event *event, struct merged_stack *merged);
