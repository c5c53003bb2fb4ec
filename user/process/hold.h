/* Brings threads to a halt. Their stops are left for the supervisor, which lets them go on. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/units.h"

#define RUN_TIMEOUT (10 * NS_PER_SECOND)

/*
 * Stops every thread of a process, seizing any that is not traced yet, and lists them (pid_t) in
 * `threads`. Fails if one is refused, or stays in the kernel for 2 seconds.
 */
bool hold_process(pid_t pid, GArray *threads, GError **error);
/* The same for one thread. */
bool hold_thread(pid_t tid, GArray *threads, GError **error);
/* The same for those of `tids` (pid_t) that have not ended. */
bool hold_threads(const GArray *tids, GArray *threads, GError **error);
/*
 * Waits for a traced thread's next stop, and gives its status as waitid() does. One that has not
 * come by itself after RUN_TIMEOUT is brought about by an interrupt.
 */
bool hold_await(pid_t tid, int *status);
/* From inside a system call, to the stop that comes before the return to the program. */
bool hold_settle(pid_t tid);
/* PTRACE_EVENT_STOP and so on; 0 when a signal is being delivered, and -1 if it is not stopped. */
int hold_stop_event(pid_t tid, int *signal);
/*
 * For a caller with no supervisor: detaches the stopped threads of a process. Each gets the signal
 * that it was about to get, and a process that job control has stopped stays so.
 */
void hold_release(pid_t pid);
