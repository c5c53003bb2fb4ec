/*
 * The processor's breakpoints and watchpoints, as perf events of one thread each. At a hit the
 * thread is sent a signal that it would ignore, at which its tracer finds it stopped: before the
 * instruction for HARDWARE_EXECUTE, after it for HARDWARE_WRITE (but see hardware_step.h). Unlike
 * debug registers that are set by ptrace, these end with memtrace. The kernel's own writes are no
 * hits.
 */
#pragma once

#include <signal.h>
#include <stdint.h>

#include "base/error.h"
#include "machine/constants.h"

enum hardware_kind {
    HARDWARE_WRITE, /* of 1, 2, 4 or 8 bytes, aligned to their number */
    HARDWARE_EXECUTE,
};

struct hardware_point;

/* The error's code is ENOSPC if the thread has no point left, and ESRCH if it is gone. */
struct hardware_point *hardware_open(pid_t tid, enum hardware_kind kind, uint64_t address,
                                     unsigned bytes, GError **error);
void hardware_close(struct hardware_point *point);
/* For a breakpoint. These are quick, while closing one waits for the kernel. */
void hardware_disable(struct hardware_point *point);
bool hardware_enable_at(struct hardware_point *point, uint64_t address);
/* Whether this user can have points here. */
bool hardware_check(GError **error);

/*
 * The signal that reaches the thread as it is now, and is harmless if memtrace is gone; 0 if there
 * is none. Choose again when its process gets a second thread, or it may have changed its mask.
 */
int hardware_choose_signal(pid_t tid);
void hardware_set_signal(struct hardware_point *point, int signal);
/* Whether some point sent this signal, which must not be passed on. It can stand for several. */
bool hardware_sent(const siginfo_t *signal);

bool hardware_has_hit(const struct hardware_point *point);
/* Takes the oldest hit. `ip` is that of the breakpoint, or of the instruction after the store. */
bool hardware_take_hit(struct hardware_point *point, uint64_t *ip);
/* The hits that were never taken. Some 250 can wait, and further ones are only counted. */
uint64_t hardware_count_missed(const struct hardware_point *point);
