/* A thread's registers as a BPF program gets them. */
#pragma once

#include <asm/ptrace.h>
#include <asm/unistd.h>

#define PT_SP rsp
#define PT_BP rbp
#define PT_LINK(r) 0
#define PT_RESULT rax
#define PT_SYSCALL orig_rax
#define PT_FRAME(r) ((struct frame_registers){(r)->rip, (r)->rsp, (r)->rbp})
/* A system call's first three arguments are where a function's are. */
#define PT_ARGUMENT(r, index)  \
    ((index) == 0   ? (r)->rdi \
     : (index) == 1 ? (r)->rsi \
     : (index) == 2 ? (r)->rdx \
     : (index) == 3 ? (r)->rcx \
     : (index) == 4 ? (r)->r8  \
                    : (r)->r9)

struct thread_struct {
    unsigned long fsbase;
} __attribute__((preserve_access_index));
#define TASK_THREAD_POINTER thread.fsbase
