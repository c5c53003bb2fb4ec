/* Has the recorder in a process halt threads at memory events, for a debugger. */
#pragma once

#include "abi/halt_conditions.h"
#include "process/tracee.h"

struct halted_thread {
    uint32_t image;
    pid_t tid;
    uint64_t block; /* that it has just got from the heap, if its stack can be passed; or 0 */
};

/* NULL for none. With `is_new`, passed stacks and the allowance are forgotten. */
void halts_set(const struct tracee *tracee, const struct halt_conditions *conditions, bool is_new);
/* Appends a struct halted_thread for each thread that waits. */
void halts_list(const struct tracee *tracee, GArray *halted);
/* These three are described at their callers in debug_control.h. */
uint64_t halts_allocated(const struct tracee *tracee);
void halts_set_allowance(const struct tracee *tracee, uint64_t allowance);
void halts_release(const struct tracee *tracee, pid_t tid, bool passes_stack);

/* Idles the recorder, as if memtrace had died. Returns what halts_reclaim() needs. */
uint32_t halts_disown(const struct tracee *tracee);
/* `owner` 0 leaves it idle. Returns whether a thread has made a call meanwhile. */
bool halts_reclaim(const struct tracee *tracee, uint32_t owner);
