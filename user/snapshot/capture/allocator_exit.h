/*
 * Gets the threads of a stopped process out of its allocator, whose lists may be half changed
 * meanwhile. Those inside are run for a moment and stopped again, until each is found outside.
 * One that is hardly ever outside gets a hardware breakpoint at the return, where memtrace may use
 * those. Single steps would need no rights, but would kill the program if memtrace died during one.
 */
#pragma once

#include "process/tracee.h"

/* Reads what the others need of the files, so that a stopped process need not wait for that. */
void allocator_exit_prepare(const struct tracee *tracee);

/*
 * `threads` (pid_t) are held, and are brought up to date. `ignored` may be 0. Sets `*is_inside` if
 * a thread could not leave within `timeout` nanoseconds. Fails as hold_process() does.
 */
bool allocator_exit_await(const struct tracee *tracee, GArray *threads, pid_t ignored,
                          uint64_t timeout, bool *is_inside, GError **error);
