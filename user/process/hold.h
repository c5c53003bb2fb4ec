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
/*
 * Waits for a traced thread's next stop, and gives its status as waitid() does. One that has not
 * come by itself after RUN_TIMEOUT is brought about by an interrupt.
 */
bool hold_await(pid_t tid, int *status);
