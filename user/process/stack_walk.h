/* Walks a stopped thread's native stack from outside, leaving out the frames of memtrace's code. */
#pragma once

#include "process/native_stack.h"
#include "process/tracee.h"
#include "thread/registers.h"

/*
 * Takes at most `depth` frames. `placed` (struct code_range, or NULL) is tried where the tracee's
 * code has no rule. Returns how many of memtrace's frames lie inside the first of them.
 */
unsigned stack_walk(const struct tracee *tracee, const GArray *placed,
                    const struct thread_registers *registers, uint32_t depth,
                    struct native_stack *stack);
