#include "thread/thread.h"

#include <elf.h>
#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static struct thread_registers registers_of(pid_t tid)
{
    struct thread_registers registers = {.call = -1};
    ptrace(PTRACE_GETREGS, tid, NULL, &registers);
    return registers;
}

bool thread_clone_flags(pid_t tid, int memory_fd, uint64_t *flags)
{
    struct thread_registers registers = registers_of(tid);
    *flags = registers.call == SYS_clone   ? registers.rdi
             : registers.call == SYS_vfork ? CLONE_VM | CLONE_VFORK
                                           : 0;
    if (registers.call != SYS_clone3)
        return (long)registers.call >= 0;
    /* The first member of its argument. ptrace cannot read an undumpable process. */
    if (pread(memory_fd, flags, sizeof *flags, (off_t)registers.rdi) == sizeof *flags)
        return true;
    errno = 0;
    *flags = ptrace(PTRACE_PEEKDATA, tid, registers.rdi, NULL);
    return !errno;
}

bool thread_was_blocked(pid_t tid)
{
    struct thread_registers registers = registers_of(tid);
    long code = -(long)registers.result;
    return (long)registers.call >= 0 && registers.call != SYS_futex &&
           (code == EINTR || code == ERESTARTSYS || code == ERESTARTNOHAND ||
            code == ERESTART_RESTARTBLOCK);
}

bool thread_exits_alone(pid_t tid)
{
    return registers_of(tid).call == SYS_exit;
}

bool thread_ends_process(pid_t tid)
{
    return registers_of(tid).call == SYS_exit_group;
}

void thread_undo_interruption(pid_t tid)
{
    struct thread_registers registers = registers_of(tid);
    /* close() has released its descriptor even so. */
    if ((long)registers.call >= 0 && registers.call != SYS_close &&
        (long)registers.result == -EINTR)
        THREAD_SET(tid, result, -(long)ERESTARTNOHAND);
}

/* The start of what XSAVE stores. */
struct vector_state {
    uint64_t x87[20], low_halves[32], reserved[12], header[8], high_halves[32];
};

void thread_vector_words(pid_t tid, uint64_t *words, size_t count)
{
    struct vector_state state = {0};
    if (ptrace(PTRACE_GETREGSET, tid, NT_X86_XSTATE, &(struct iovec){&state, sizeof state}) != 0)
        ptrace(PTRACE_GETFPREGS, tid, NULL, &state);
    const size_t half = sizeof state.low_halves / sizeof *words;
    for (size_t i = 0; i < count && i < 2 * half; i++)
        words[i] = i < half ? state.low_halves[i] : state.high_halves[i - half];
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
