/* A thread's registers as a BPF program gets them. */
#pragma once

#include <asm/unistd.h>
#include <stdint.h>

/* Its beginning, which is struct user_pt_regs. */
struct pt_regs {
    uint64_t regs[31], sp, pc, pstate;
};

#define PT_SP sp
#define PT_BP regs[29]
#define PT_LINK(r) ((r)->regs[30])
#define PT_RESULT regs[0]
#define PT_SYSCALL regs[8]
#define PT_FRAME(r) ((struct frame_registers){(r)->pc, (r)->sp, (r)->regs[29], (r)->regs[30]})
/* A system call's arguments are where a function's are. */
#define PT_ARGUMENT(r, index) ((r)->regs[index])

struct thread_struct {
    struct {
        unsigned long tp_value;
    } __attribute__((preserve_access_index)) uw;
} __attribute__((preserve_access_index));
/* As of the thread's start, or of when it last left a processor. */
#define TASK_THREAD_POINTER thread.uw.tp_value
