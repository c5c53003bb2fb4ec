#include "collect/supervisor/restart.h"

#include <signal.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include "base/units.h"
#include "collect/process/procfs.h"
#include "collect/process/thread.h"

/* The call's own sleep, and the stop for the signal. */
#define SLEEPS_IN_A_CALL 2

static bool is_ignored(const char *status, int signal)
{
    bool by_default =
        signal == SIGCHLD || signal == SIGURG || signal == SIGWINCH || signal == SIGCONT;
    return (procfs_field(status, "SigIgn", 16) >> (signal - 1) & 1) ||
           (by_default && !(procfs_field(status, "SigCgt", 16) >> (signal - 1) & 1));
}

static uint64_t timespec_at(pid_t tid, uint64_t address)
{
    errno = 0;
    uint64_t seconds = ptrace(PTRACE_PEEKDATA, tid, address, NULL);
    uint64_t rest = ptrace(PTRACE_PEEKDATA, tid, address + sizeof seconds, NULL);
    return errno || seconds > INT32_MAX ? UINT64_MAX : seconds * NS_PER_SECOND + rest;
}

/* UINT64_MAX if it has none, or it is a socket's. `*result` is what the call gives at its end. */
static uint64_t timeout_of(pid_t tid, const struct user_regs_struct *registers, long *result)
{
    *result = -EAGAIN;
    switch (registers->orig_rax) {
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
        *result = 0;
        return (int)registers->r10 < 0 ? UINT64_MAX : (uint32_t)registers->r10 * NS_PER_MS;
    case SYS_epoll_pwait2:
        *result = 0;
        return timespec_at(tid, registers->r10);
    case SYS_semtimedop:
        return timespec_at(tid, registers->r10);
    case SYS_rt_sigtimedwait:
        return timespec_at(tid, registers->rdx);
    default:
        return UINT64_MAX;
    }
}

void restart_if_ignored(struct restart *restart, pid_t tid, int signal)
{
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &registers) != 0 || (long)registers.rax != -EINTR)
        return;
    g_autofree char *status = procfs_read(tid, "status", NULL);
    if (!is_ignored(status, signal))
        return;
    uint64_t sleeps = procfs_field(status, "voluntary_ctxt_switches", 10), now = monotonic_ns();
    if (!restart->first_at || sleeps - restart->sleeps > SLEEPS_IN_A_CALL)
        restart->first_at = now;
    restart->sleeps = sleeps;

    /* Each restart begins the timeout anew, so a stream of signals would put it off for ever. */
    long result;
    if (now - restart->first_at < timeout_of(tid, &registers, &result)) {
        thread_undo_interruption(tid);
        return;
    }
    restart->first_at = 0;
    ptrace(PTRACE_POKEUSER, tid, offsetof(struct user_regs_struct, rax), result);
}
