/*
 * Puts a thread back inside the system call that it is to restart, where a stop does not keep that
 * state (see thread_reentry()). A signal that comes later then ends the call as it would have.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* For a thread stopped just before the call. False if it has stopped for a signal in place of it.
 */
bool reentry_run(pid_t tid);
/* For one stopped at the call's entry. It ends in a PTRACE_EVENT_STOP, unless this fails. */
bool reentry_finish(pid_t tid);
/* Before a stopped thread is borrowed: has the kernel turn a sleep into restart_syscall. */
void reentry_keep_timeout(pid_t tid);
