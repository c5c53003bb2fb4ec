/*
 * Hardware points on a processor that raises each exception before the instruction
 * (HARDWARE_STEP_BYTES). The kernel then turns the thread's points off, and on again after a single
 * step. The point's signal comes before that step, and PTRACE_CONT or a detach would cancel it for
 * good. So such a thread is resumed by PTRACE_SINGLESTEP. The kernel takes that step for its own:
 * the thread runs on, and gets no SIGTRAP even if memtrace has died.
 *
 * On other processors these do nothing of their own. They are for the thread that traces.
 */
#pragma once

#include "process/hardware.h"
#include "process/tracee.h"
#include "thread/registers.h"

/* Until this is called, no thread's registers are looked at. */
void hardware_expect_steps(void);
/* For a stopped thread, before its registers are changed, which would hide the step. */
void hardware_note_step(pid_t tid);
void hardware_forget_step(pid_t tid);
/* For one that is back from gdb, whose own steps leave the same sign. */
void hardware_clear_step(pid_t tid);
/* Whether it is at an instruction that has hit a point, or in a handler that came before that. */
bool hardware_is_before_step(const struct thread_registers *registers);

/* In place of PTRACE_CONT. */
bool hardware_resume(pid_t tid, int signal);
/* Before a detach. True if the thread had a step to make; it then runs, and will stop again. */
bool hardware_finish_step(pid_t tid, int signal);
/*
 * The same for a thread that must stay where it is, as for gdb, whose first step the kernel would
 * take. Returns -1 if nothing was done. Else the thread is at a signal, and this is its number if
 * the program is to get it, or 0.
 */
int hardware_drop_step(pid_t tid);
/* Whether it is the stop that a step makes as it enters a signal handler. */
bool hardware_step_sent(const siginfo_t *signal);

/* `ip` follows a store. Opens or moves a breakpoint, to stop the thread when that is done. */
bool hardware_break_after(const struct tracee *tracee, pid_t tid, uint64_t ip,
                          struct hardware_point **point);
/* For when its thread has reached that breakpoint. */
void hardware_end_store(pid_t tid);
/* Whether that store fails at each of the kernel's steps, and so is tried again without end. */
bool hardware_repeats_store(const struct tracee *tracee, uint64_t ip);
