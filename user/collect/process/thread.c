#include "collect/process/thread.h"

#include <errno.h>
#include <sched.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <sys/user.h>

static struct user_regs_struct registers_of(pid_t tid)
{
    struct user_regs_struct registers = {.orig_rax = -1};
    ptrace(PTRACE_GETREGS, tid, NULL, &registers);
    return registers;
}

uint64_t thread_clone_flags(pid_t tid)
{
    struct user_regs_struct registers = registers_of(tid);
    switch (registers.orig_rax) {
    case SYS_clone:
        return registers.rdi;
    case SYS_clone3: /* the flags are the first member of its argument */
        return ptrace(PTRACE_PEEKDATA, tid, registers.rdi, NULL);
    case SYS_vfork:
        return CLONE_VM | CLONE_VFORK;
    default:
        return 0;
    }
}

bool thread_exits_alone(pid_t tid)
{
    return registers_of(tid).orig_rax == SYS_exit;
}

void thread_undo_interruption(pid_t tid)
{
    struct user_regs_struct registers = registers_of(tid);
    /* close() has released its descriptor even so. */
    if ((long)registers.orig_rax >= 0 && registers.orig_rax != SYS_close &&
        (long)registers.rax == -EINTR)
        ptrace(PTRACE_POKEUSER, tid, offsetof(struct user_regs_struct, rax), -(long)ERESTARTNOHAND);
}

bool thread_block_signal(pid_t tid, int signal, bool block)
{
    uint64_t mask = 0, bit = UINT64_C(1) << (signal - 1);
    ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask);
    bool was_blocked = mask & bit;
    mask ^= bit;
    if (was_blocked != block)
        ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
    return was_blocked;
}
