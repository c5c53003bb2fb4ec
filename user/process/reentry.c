#include "process/reentry.h"

#include <errno.h>
#include <sys/syscall.h>

#include "process/hold.h"
#include "thread/thread.h"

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
