#include "thread/thread.h"

#include <errno.h>
#include <sched.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <unistd.h>

static struct user_regs_struct registers_of(pid_t tid)
{
    struct user_regs_struct registers = {.orig_rax = -1};
    ptrace(PTRACE_GETREGS, tid, NULL, &registers);
    return registers;
}

bool thread_clone_flags(pid_t tid, int memory_fd, uint64_t *flags)
{
    struct user_regs_struct registers = registers_of(tid);
    *flags = registers.orig_rax == SYS_clone   ? registers.rdi
             : registers.orig_rax == SYS_vfork ? CLONE_VM | CLONE_VFORK
                                               : 0;
    if (registers.orig_rax != SYS_clone3)
        return (long)registers.orig_rax >= 0;
    /* The first member of its argument. ptrace cannot read an undumpable process. */
    if (pread(memory_fd, flags, sizeof *flags, (off_t)registers.rdi) == sizeof *flags)
        return true;
    errno = 0;
    *flags = ptrace(PTRACE_PEEKDATA, tid, registers.rdi, NULL);
    return !errno;
}

bool thread_was_blocked(pid_t tid)
{
    struct user_regs_struct registers = registers_of(tid);
    long code = -(long)registers.rax;
    return (long)registers.orig_rax >= 0 && registers.orig_rax != SYS_futex &&
           (code == EINTR || code == ERESTARTSYS || code == ERESTARTNOHAND ||
            code == ERESTART_RESTARTBLOCK);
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
