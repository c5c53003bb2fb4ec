#include "thread/thread.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct thread_registers registers_of(pid_t tid)
{
    struct thread_registers registers = {.call = -1};
    THREAD_GET_ALL(tid, &registers);
    return registers;
}

bool thread_clone_flags(pid_t tid, int memory_fd, uint64_t *flags)
{
    struct thread_registers registers = registers_of(tid);
    uint64_t first = registers_argument(&registers, 0);
    *flags = registers.call == SYS_clone ? first : 0;
#ifdef SYS_vfork
    if (registers.call == SYS_vfork)
        *flags = CLONE_VM | CLONE_VFORK;
#endif
    if (registers.call != SYS_clone3)
        return (long)registers.call >= 0;
    /* The first member of its argument. ptrace cannot read an undumpable process. */
    if (pread(memory_fd, flags, sizeof *flags, (off_t)first) == sizeof *flags)
        return true;
    errno = 0;
    *flags = ptrace(PTRACE_PEEKDATA, tid, first, NULL);
    return !errno;
}

bool thread_was_blocked(pid_t tid)
{
    struct interrupted_call call = thread_interrupted_call(tid);
    return call.state != CALL_NOT_INTERRUPTED && call.number != SYS_futex;
}

bool thread_exits_alone(pid_t tid)
{
    return registers_of(tid).call == SYS_exit;
}

bool thread_ends_process(pid_t tid)
{
    return registers_of(tid).call == SYS_exit_group;
}

uint64_t thread_signal_mask(pid_t tid)
{
    uint64_t mask = 0;
    ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask);
    return mask;
}

bool thread_block_signal(pid_t tid, int signal, bool block)
{
    uint64_t mask = thread_signal_mask(tid), bit = UINT64_C(1) << (signal - 1);
    bool was_blocked = mask & bit;
    mask ^= bit;
    if (was_blocked != block)
        ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
    return was_blocked;
}
