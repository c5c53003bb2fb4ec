#include "process/hold.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/yield.h"
#include "process/hardware_step.h"
#include "process/procfs.h"
#include "process/reentry.h"
#include "process/rights.h"
#include "thread/thread.h"

#define STOP_TIMEOUT (2 * NS_PER_SECOND)
#define EAGER_ROUNDS 50
#define NAP_US 20
/* Until its first stop: a thread that stopped in the midst of a fork could not be borrowed. */
#define SEIZE_OPTIONS \
    (FOLLOW_OPTIONS & ~(PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK))

static bool has_ended(pid_t tid)
{
    struct process_stat stat;
    return !procfs_stat(tid, &stat) || stat.state == 'Z' || stat.state == 'X';
}

/* Polling, since a first thread that dies is not reported while others wait to be reaped. */
static bool keep_waiting(pid_t tid, unsigned round)
{
    if (round >= EAGER_ROUNDS || !yield_if_cheap())
        g_usleep(NAP_US);
    return round < EAGER_ROUNDS || !has_ended(tid);
}

bool hold_await(pid_t tid, int *status)
{
    uint64_t deadline = monotonic_ns() + RUN_TIMEOUT;
    for (unsigned round = 0;; round++) {
        siginfo_t news = {0};
        if (waitid(P_PID, tid, &news, WSTOPPED | WNOWAIT | WNOHANG | __WALL) != 0)
            return false;
        *status = news.si_status;
        if (news.si_pid || !keep_waiting(tid, round))
            return news.si_pid;
        if (monotonic_ns() > deadline)
            ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    }
}

bool hold_settle(pid_t tid)
{
    int status;
    return ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0 &&
           ptrace(PTRACE_CONT, tid, NULL, NULL) == 0 && hold_await(tid, &status) &&
           status >> 8 == PTRACE_EVENT_STOP;
}

static bool is_stopped(pid_t tid)
{
    unsigned long message;
    return ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message) == 0;
}

/* At once, as the program sees the EINTR if memtrace is killed before this. */
static void hide_interruption(pid_t tid)
{
    siginfo_t details;
    if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &details) == 0 &&
        details.si_code == (PTRACE_EVENT_STOP << 8 | SIGTRAP) && thread_undo_interruption(tid) &&
        thread_reentry(tid) != REENTRY_NEEDLESS && !reentry_run(tid) &&
        thread_reentry(tid) != REENTRY_NEEDLESS)
        thread_end_call(tid, -EINTR); /* a signal has come */
}

static bool interrupt(pid_t tid, GError **error)
{
    if (is_stopped(tid) || ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0)
        return true;
    /* It may have become ours this instant, as the new thread of one that is. */
    int code = ptrace(PTRACE_SEIZE, tid, NULL, SEIZE_OPTIONS) == 0 ? 0 : errno;
    return ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0 || has_ended(tid) ||
           rights_explain(tid, code, error);
}

/* Adds it to `threads`, unless it ends first. */
static bool await_stop(pid_t tid, uint64_t deadline, GArray *threads, GError **error)
{
    for (unsigned round = 0; !is_stopped(tid) && keep_waiting(tid, round); round++)
        if (monotonic_ns() > deadline)
            return failure(error,
                           "thread %d is stuck in the kernel, perhaps on a disk or a frozen "
                           "cgroup; try again later",
                           tid);
    hide_interruption(tid);
    hardware_note_step(tid);
    /* It fails unless the thread is stopped. */
    if (ptrace(PTRACE_SETOPTIONS, tid, NULL, FOLLOW_OPTIONS) == 0)
        g_array_append_val(threads, tid);
    return true;
}

bool hold_thread(pid_t tid, GArray *threads, GError **error)
{
    return interrupt(tid, error) &&
           await_stop(tid, monotonic_ns() + STOP_TIMEOUT, threads, error) &&
           (threads->len || failure(error, "thread %d has ended", tid));
}

static bool hold_all(const GArray *tids, uint64_t deadline, GArray *threads, GError **error)
{
    for (guint i = 0; i < tids->len; i++)
        if (!interrupt(g_array_index(tids, pid_t, i), error))
            return false;
    for (guint i = 0; i < tids->len; i++)
        if (!await_stop(g_array_index(tids, pid_t, i), deadline, threads, error))
            return false;
    return true;
}

bool hold_threads(const GArray *tids, GArray *threads, GError **error)
{
    return hold_all(tids, monotonic_ns() + STOP_TIMEOUT, threads, error);
}

bool hold_process(pid_t pid, GArray *threads, GError **error)
{
    uint64_t deadline = monotonic_ns() + STOP_TIMEOUT;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    /* Until all have stopped, any of them can make another. */
    for (bool found_new = true; found_new;) {
        g_autoptr(GArray) listed = procfs_threads(pid);
        g_autoptr(GArray) fresh = g_array_new(FALSE, FALSE, sizeof(pid_t));
        for (guint i = 0; i < listed->len; i++) {
            pid_t tid = g_array_index(listed, pid_t, i);
            if (g_hash_table_add(seen, GINT_TO_POINTER(tid)))
                g_array_append_val(fresh, tid);
        }
        if (!hold_all(fresh, deadline, threads, error))
            return false;
        found_new = fresh->len;
    }
    return threads->len || failure(error, "process %d has ended", pid);
}

int hold_stop_event(pid_t tid, int *signal)
{
    siginfo_t details;
    if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &details) != 0)
        return -1;
    *signal = details.si_signo;
    return details.si_code > 0 ? details.si_code >> 8 : 0;
}

void hold_release(pid_t pid)
{
    g_autoptr(GArray) threads = procfs_threads(pid);
    for (guint i = 0; i < threads->len; i++) {
        pid_t tid = g_array_index(threads, pid_t, i);
        int status, signal = 0, event = hold_stop_event(tid, &signal);
        /* One that was let run meanwhile may have made a process, which is traced too. */
        unsigned long child;
        if (event >= PTRACE_EVENT_FORK && event <= PTRACE_EVENT_CLONE &&
            ptrace(PTRACE_GETEVENTMSG, tid, NULL, &child) == 0 && hold_await((pid_t)child, &status))
            ptrace(PTRACE_DETACH, (pid_t)child, NULL, NULL);
        if (event >= 0)
            ptrace(PTRACE_DETACH, tid, NULL, event ? 0 : signal);
    }
}
