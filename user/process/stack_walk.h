/* Walks a stopped thread's native stack from outside, leaving out the frames of memtrace's code. */
#pragma once

#include <sys/user.h>

#include "process/native_stack.h"
#include "process/tracee.h"

struct walked_process {
    const struct tracee *tracee;
    const GArray *own_areas; /* struct code_area; or NULL */
    const GArray *placed;    /* struct placed_code, tried where the image has no rule; or NULL */
};

struct placed_code {
    uint64_t start, end, bias;
    struct elf_file *file;
};

/* Takes at most `depth` frames. Returns how many of memtrace's lie inside the first of them. */
unsigned stack_walk(const struct walked_process *process, const struct user_regs_struct *registers,
                    uint32_t depth, struct native_stack *stack);
