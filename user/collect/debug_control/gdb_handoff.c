#include "collect/debug_control/gdb_handoff.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "process/hardware.h"
#include "process/hardware_step.h"
#include "process/hold.h"
#include "process/procfs.h"
#include "thread/thread.h"

struct handed_thread {
    pid_t tid;
    struct thread_registers registers;
    int signal; /* that it was about to get, and would not raise again; or 0 */
    bool is_at_signal;
};

struct gdb_handoff {
    pid_t pid, guardian;
    int lifeline;
    GArray *threads, *children;
};

static bool is_fault(const siginfo_t *signal)
{
    int number = signal->si_signo;
    return signal->si_code > 0 &&
           (number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE);
}

static bool examine(struct handed_thread *thread, GError **error)
{
    siginfo_t stop = {0};
    int status = 0;
    THREAD_GET_ALL(thread->tid, &thread->registers);
    ptrace(PTRACE_GETSIGINFO, thread->tid, NULL, &stop);
    hold_await(thread->tid, &status);
    int event = status >> 8;
    thread->is_at_signal = !event;
    if (!event && !is_fault(&stop) && !hardware_sent(&stop))
        thread->signal = stop.si_signo;
    if (event && event != PTRACE_EVENT_STOP)
        return failure(
            error, "thread %d is in the midst of a fork, an exec or its exit; try at the next stop",
            thread->tid);
    int next = hardware_drop_step(thread->tid);
    thread->is_at_signal |= next >= 0;
    thread->signal = thread->signal ?: MAX(next, 0);
    return true;
}

/* A process that ends the stop when the pipe closes, as it does if memtrace is killed. */
static bool start_guardian(struct gdb_handoff *handoff, GError **error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0 || (handoff->guardian = fork()) < 0)
        return failure_errno(error, "cannot start a process");
    if (!handoff->guardian) {
        dup2(ends[0], STDIN_FILENO);
        close_range(STDOUT_FILENO, ~0U, 0);
        setpgid(0, 0);
        _exit(read(STDIN_FILENO, &(char){0}, 1) == 0 ? kill(handoff->pid, SIGCONT) : 0);
    }
    close(ends[0]);
    handoff->lifeline = ends[1];
    return true;
}

static void gdb_handoff_free(struct gdb_handoff *handoff)
{
    if (handoff->guardian > 0) {
        kill(handoff->guardian, SIGKILL);
        waitpid(handoff->guardian, NULL, 0);
    }
    close_fd(&handoff->lifeline);
    g_array_unref(handoff->threads);
    g_array_unref(handoff->children);
    g_free(handoff);
}

DEFINE_OWNED(gdb_handoff, gdb_handoff_free)

struct gdb_handoff *gdb_handoff_begin(pid_t pid, GError **error)
{
    g_autoptr(GArray) tids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    if (!hold_process(pid, tids, error))
        return NULL;
    OWNED(gdb_handoff) *handoff = g_new(struct gdb_handoff, 1);
    *handoff = (struct gdb_handoff){
        pid, 0, -1, g_array_new(FALSE, FALSE, sizeof(struct handed_thread)), procfs_children(pid)};
    for (guint i = 0; i < tids->len; i++) {
        struct handed_thread thread = {.tid = g_array_index(tids, pid_t, i)};
        if (!examine(&thread, error))
            return NULL;
        g_array_append_val(handoff->threads, thread);
    }
    if (!start_guardian(handoff, error))
        return NULL;
    uint64_t deadline = monotonic_ns() + RUN_TIMEOUT; /* a SIGCONT may cancel the stop */
    /* Once the first thread has begun the stop, the others join it as they are let go. */
    for (guint i = 0; i < tids->len; i++) {
        const struct handed_thread *thread =
            &g_array_index(handoff->threads, struct handed_thread, i);
        if (!thread->is_at_signal && !i)
            tgkill(pid, thread->tid, SIGSTOP);
        ptrace(PTRACE_DETACH, thread->tid, NULL, thread->is_at_signal && !i ? SIGSTOP : 0);
        struct process_stat stat;
        while (procfs_stat(thread->tid, &stat) && stat.state == 'R' && monotonic_ns() < deadline)
            g_usleep(100);
    }
    return g_steal_pointer(&handoff);
}

static bool has_pid(const GArray *pids, pid_t pid)
{
    for (guint i = 0; i < pids->len; i++)
        if (g_array_index(pids, pid_t, i) == pid)
            return true;
    return false;
}

bool gdb_handoff_end(struct gdb_handoff *ended, struct gdb_handoff_outcome *outcome, GError **error)
{
    OWNED(gdb_handoff) *handoff = ended;
    *outcome = (struct gdb_handoff_outcome){.has_run = true};
    g_autoptr(GArray) tids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    if (!hold_process(handoff->pid, tids, error)) {
        kill(handoff->pid, SIGCONT);
        return false;
    }
    for (guint i = 0; i < tids->len; i++)
        hardware_clear_step(g_array_index(tids, pid_t, i));
    guint known = 0, unmoved = 0;
    for (guint i = 0; i < handoff->threads->len; i++) {
        const struct handed_thread *thread =
            &g_array_index(handoff->threads, struct handed_thread, i);
        struct thread_registers now;
        known += has_pid(tids, thread->tid);
        if (THREAD_GET_ALL(thread->tid, &now) != 0 || now.ip != thread->registers.ip ||
            now.sp != thread->registers.sp)
            continue;
        unmoved++;
        if (thread->signal)
            tgkill(handoff->pid, thread->tid, thread->signal);
    }
    g_autoptr(GArray) children = procfs_children(handoff->pid);
    outcome->has_grown = known < tids->len;
    for (guint i = 0; i < children->len; i++)
        outcome->has_grown |= !has_pid(handoff->children, g_array_index(children, pid_t, i));
    outcome->has_run = outcome->has_grown || unmoved < handoff->threads->len;
    return true;
}
