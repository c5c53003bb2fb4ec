#include "process/restart.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/units.h"
#include "process/procfs.h"
#include "thread/thread.h"

#define SLEEPS "voluntary_ctxt_switches"
/* The call's own sleep, and the stop. */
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

/* Linux fails a socket's calls like this only if the socket has a timeout. Since Linux 5.6. */
static uint64_t socket_timeout(pid_t pid, int fd, int option)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", pid, fd);
    g_autofree char *target = g_file_read_link(path, NULL);
    if (target && !g_str_has_prefix(target, "socket:"))
        return 0;
    OWNED_FD process = (int)syscall(SYS_pidfd_open, pid, 0);
    OWNED_FD copy = (int)syscall(SYS_pidfd_getfd, process, fd, 0);
    struct timeval timeout = {0};
    getsockopt(copy, SOL_SOCKET, option, &timeout, &(socklen_t){sizeof timeout});
    return timeout.tv_sec * NS_PER_SECOND + timeout.tv_usec * NS_PER_US;
}

/* UINT64_MAX if it has none, and 0 if that is not known. `*result` is what it gives at its end. */
static uint64_t timeout_of(pid_t pid, pid_t tid, const struct interrupted_call *call, long *result)
{
    uint64_t fourth = call->arguments[3];
    *result = -EAGAIN;
    switch (call->number) {
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
        *result = 0;
        return (int)fourth < 0 ? UINT64_MAX : (uint32_t)fourth * NS_PER_MS;
    case SYS_epoll_pwait2:
        *result = 0;
        return timespec_at(tid, fourth);
    case SYS_semtimedop:
        return timespec_at(tid, fourth);
    case SYS_rt_sigtimedwait:
        return timespec_at(tid, call->arguments[2]);
    case SYS_semop:
        return UINT64_MAX;
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_accept:
    case SYS_accept4:
        return socket_timeout(pid, (int)call->arguments[0], SO_RCVTIMEO);
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
        return socket_timeout(pid, (int)call->arguments[0], SO_SNDTIMEO);
    default:
        return 0;
    }
}

/* Each restart begins the timeout anew, so a stream of them would put it off for ever. */
static bool is_overdue(struct restart *restart, const char *status, uint64_t timeout)
{
    uint64_t sleeps = procfs_field(status, SLEEPS, 10), now = monotonic_ns();
    if (!restart->first_at || sleeps - restart->sleeps > SLEEPS_IN_A_CALL)
        restart->first_at = now;
    restart->sleeps = sleeps;
    if (now == restart->first_at || now - restart->first_at < timeout)
        return false;
    restart->first_at = 0;
    return true;
}

void restart_if_ignored(struct restart *restart, pid_t tid, int signal)
{
    struct interrupted_call call = thread_interrupted_call(tid);
    if (call.state != CALL_FAILS)
        return;
    g_autofree char *status = procfs_read(tid, "status", NULL);
    if (!is_ignored(status, signal))
        return;
    long result;
    uint64_t timeout = timeout_of((pid_t)procfs_field(status, "Tgid", 10), tid, &call, &result);
    if (!is_overdue(restart, status, timeout))
        thread_undo_interruption(tid);
    else if (timeout)
        thread_end_call(tid, result);
}

bool restart_after_hold(struct restart *restart, pid_t pid, pid_t tid)
{
    struct interrupted_call call = thread_interrupted_call(tid);
    if (call.state != CALL_RESTARTS)
        return false;
    long result;
    uint64_t timeout = timeout_of(pid, tid, &call, &result);
    if (!timeout || timeout == UINT64_MAX)
        return false;
    g_autofree char *status = procfs_read(tid, "status", NULL);
    if (!is_overdue(restart, status, timeout))
        return true;
    thread_end_call(tid, result);
    return false;
}

void restart_end_hold(struct restart *restart, pid_t tid)
{
    restart->sleeps = procfs_status_field(tid, SLEEPS, 10);
}
