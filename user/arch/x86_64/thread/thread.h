/* What the supervisor asks of a thread in a ptrace stop. */
#pragma once

#include "thread/registers.h"

/* No PTRACE_O_EXITKILL; and with TRACESYSGOOD, a stop that we die in sends no SIGTRAP. */
#define FOLLOW_OPTIONS                                                                     \
    (PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | \
     PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD)

/* The kernel's own codes for a system call that is to start again. */
#define ERESTARTSYS 512
#define ERESTARTNOINTR 513
#define ERESTARTNOHAND 514
#define ERESTART_RESTARTBLOCK 516

/* For a thread stopped in fork, vfork or clone: the call's CLONE_ flags. `memory_fd` may be -1. */
bool thread_clone_flags(pid_t tid, int memory_fd, uint64_t *flags);
/* For a stopped thread: whether it was waiting in a system call, other than on a futex. */
bool thread_was_blocked(pid_t tid);
/* For a thread stopped at its exit: whether it leaves the rest of its process running. */
bool thread_exits_alone(pid_t tid);
/* And whether it is the one that has called exit_group(). */
bool thread_ends_process(pid_t tid);
/* Makes a call such as epoll_wait, which any stop fails with EINTR, start again unnoticed. */
void thread_undo_interruption(pid_t tid);
/* Fills in up to `count` words from its 256-bit vector registers, and leaves the rest alone. */
void thread_vector_words(pid_t tid, uint64_t *words, size_t count);
uint64_t thread_signal_mask(pid_t tid);
/* Returns whether the signal was blocked. */
bool thread_block_signal(pid_t tid, int signal, bool block);
