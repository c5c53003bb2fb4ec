/* What the supervisor asks of a thread in a ptrace stop. */
#pragma once

#include <signal.h>

#include "thread/registers.h"

/* No PTRACE_O_EXITKILL; and with TRACESYSGOOD, a stop that we die in sends no SIGTRAP. */
#define FOLLOW_OPTIONS                                                                     \
    (PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | \
     PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD)

#define SYSCALL_STOP (SIGTRAP | 0x80)
#define SYSCALL_ARGUMENTS 6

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
/* Fills in up to `count` words from its vector registers, and leaves the rest alone. */
void thread_vector_words(pid_t tid, uint64_t *words, size_t count);
uint64_t thread_signal_mask(pid_t tid);
/* Returns whether the signal was blocked. */
bool thread_block_signal(pid_t tid, int signal, bool block);

/* The system call that a thread was in when it was stopped. */
struct interrupted_call {
    enum {
        CALL_NOT_INTERRUPTED,
        CALL_FAILS, /* with EINTR, as epoll_wait does at any stop */
        CALL_RESTARTS,
    } state;
    uint64_t number, arguments[4];
};

struct interrupted_call thread_interrupted_call(pid_t tid);
/* Makes a call that fails start again unnoticed. Returns whether it was in one. */
bool thread_undo_interruption(pid_t tid);
/* Makes an interrupted call return `result`. */
void thread_end_call(pid_t tid, long result);

/* What a stopped thread's registers leave out about a call that restarts; see process/reentry.h. */
enum reentry {
    REENTRY_NEEDLESS,
    REENTRY_PLAIN, /* whether a signal handler would end it */
    REENTRY_TIMED, /* and that it is to go on as restart_syscall, with what is left of its time */
};

enum reentry thread_reentry(pid_t tid);
