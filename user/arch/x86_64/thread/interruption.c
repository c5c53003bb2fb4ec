/* A stop shows the interrupted call and its result as they are; the kernel acts on them later. */
#include <errno.h>
#include <glib.h>
#include <sys/syscall.h>

#include "thread/thread.h"

struct interrupted_call thread_interrupted_call(pid_t tid)
{
    struct thread_registers r;
    if (THREAD_GET_ALL(tid, &r) != 0 || (long)r.call < 0)
        return (struct interrupted_call){0};
    long code = -(long)r.result;
    bool restarts = code == ERESTARTSYS || code == ERESTARTNOHAND || code == ERESTART_RESTARTBLOCK;
    return (struct interrupted_call){code == EINTR ? CALL_FAILS
                                     : restarts    ? CALL_RESTARTS
                                                   : CALL_NOT_INTERRUPTED,
                                     r.call,
                                     {r.rdi, r.rsi, r.rdx, r.r10}};
}

bool thread_undo_interruption(pid_t tid)
{
    struct interrupted_call call = thread_interrupted_call(tid);
    /* close() has released its descriptor even so. */
    return call.state == CALL_FAILS && call.number != SYS_close &&
           THREAD_SET(tid, result, -(long)ERESTARTNOHAND) == 0;
}

void thread_end_call(pid_t tid, long result)
{
    THREAD_SET(tid, result, result);
}

enum reentry thread_reentry(G_GNUC_UNUSED pid_t tid)
{
    return REENTRY_NEEDLESS;
}
