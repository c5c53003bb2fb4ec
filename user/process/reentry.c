#include "process/reentry.h"

#include <errno.h>
#include <sys/syscall.h>

#include "process/hold.h"
#include "thread/thread.h"

/* A sleep that has yet to begin takes two, and so does each ignored signal. */
#define MAX_TURNS 8

static bool run_to_call(pid_t tid)
{
    int status;
    return ptrace(PTRACE_SYSCALL, tid, NULL, NULL) == 0 && hold_await(tid, &status) &&
           status == SYSCALL_STOP;
}

bool reentry_finish(pid_t tid)
{
    /* With the interrupt pending, the call does not wait. */
    if (ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) != 0 || !run_to_call(tid))
        return false;
    if (THREAD_GET(tid, result) == -EINTR && THREAD_GET(tid, call) != SYS_close)
        THREAD_SET(tid, result, -(long)ERESTARTNOHAND);
    return hold_settle(tid);
}

bool reentry_run(pid_t tid)
{
    return ptrace(PTRACE_SETOPTIONS, tid, NULL, FOLLOW_OPTIONS) == 0 && run_to_call(tid) &&
           reentry_finish(tid);
}

/* A signal must come first, as only this stop knows how much of the sleep is left. */
static bool deliver(pid_t tid, int signal)
{
    int status;
    return ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0 &&
           ptrace(PTRACE_CONT, tid, NULL, signal) == 0 && hold_await(tid, &status);
}

void reentry_keep_timeout(pid_t tid)
{
    for (int turn = 0; turn < MAX_TURNS && thread_reentry(tid) == REENTRY_TIMED; turn++) {
        int signal = 0, event = hold_stop_event(tid, &signal);
        if (event == PTRACE_EVENT_STOP)
            reentry_run(tid);
        else if (event != 0 || !deliver(tid, signal))
            return;
    }
}
