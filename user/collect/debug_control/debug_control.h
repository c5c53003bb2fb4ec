/* What a debugger can do to the processes that the ptrace engine records. One thread uses it. */
#pragma once

#include <signal.h>

#include "abi/halt_conditions.h"
#include "binary/elf_file.h"
#include "collect/watch/order.h"

struct debug_control;
struct engine_context;
struct supervisor;
struct tracer;

enum signal_action {
    SIGNAL_PASSED, /* to the supervisor, which drops memtrace's own */
    SIGNAL_DROPPED,
    /* After these two the thread stays where it is, and `control` is called before any other is
     * served. */
    SIGNAL_PASSED_AT_STOP,
    SIGNAL_POSTPONED, /* it is asked about again */
};

/* The debugger's side. */
struct debugger_ops {
    /* After anything has happened. No stopped thread goes on until it returns. */
    void (*control)(void *state, struct debug_control *debug_control, bool is_interrupted);
    /* There is a new thread, process or library, and none of its code has run. */
    void (*changed)(void *state, struct debug_control *debug_control);
    enum signal_action (*signalled)(void *state, uint32_t image, pid_t tid,
                                    const siginfo_t *signal);
    void *state;
    bool takes_interrupts; /* SIGINT is for `control`, and neither ends the run nor is passed on */
};

struct debug_control *debug_control_new(const struct engine_context *context, struct tracer *tracer,
                                        struct supervisor *supervisor);
void debug_control_free(struct debug_control *debug_control);
/* For the tracer and the supervisor; `debug_control` may be NULL. */
void debug_control_tell_change(struct debug_control *debug_control);

struct controlled_process {
    uint32_t image;
    pid_t pid;
};

struct loaded_code {
    uint64_t start, end, bias;
    struct elf_file *file; /* lasts for the run */
    int root_fd;
};

struct halted_thread {
    uint32_t image;
    pid_t tid;
    uint64_t block; /* that it has just got from the heap, if its stack can be passed; or 0 */
};

/* Each gives an array of the above, to be freed. */
GArray *debug_control_processes(const struct debug_control *debug_control);
GArray *debug_control_code(const struct debug_control *debug_control, uint32_t image);
/* The threads that wait in the recorder. Their events may not be recorded yet. */
GArray *debug_control_halted(const struct debug_control *debug_control);

/* For all processes, present and future; NULL for none. It forgets passed stacks and allowances. */
void debug_control_set_halts(struct debug_control *debug_control,
                             const struct halt_conditions *conditions);
/* The heap's bytes that the image has been given while halts were set. */
uint64_t debug_control_allocated(const struct debug_control *debug_control, uint32_t image);
/* Threads also halt once that count is over `allowance`, which is 0 at first. */
void debug_control_set_allowance(struct debug_control *debug_control, uint32_t image,
                                 uint64_t allowance);
/* With `passes_stack`, min_size_by_stack will halt no thread at this one's stack again. */
void debug_control_release(struct debug_control *debug_control, const struct halted_thread *thread,
                           bool passes_stack);

/*
 * A thread that writes is kept in place until the debugger has had its turn. The error's code is
 * E2BIG for more bytes than can be watched, and ENOSPC if other watches or breakpoints are in the
 * way.
 */
bool debug_control_watch(struct debug_control *debug_control, uint32_t image,
                         const struct watch_order *order, GError **error);
void debug_control_unwatch(struct debug_control *debug_control, uint32_t image, const void *state);

/* For a program that is left before its loader has run: it is not said to lack an allocator. */
void debug_control_excuse_unstarted(struct debug_control *debug_control, uint32_t image);

/* Returns once all that has been sent is recorded; and once its frames are named. */
void debug_control_catch_up(struct debug_control *debug_control);
void debug_control_await_names(struct debug_control *debug_control);

/*
 * Leaves a held process to another tracer, stopped as by SIGSTOP, and with the recorder idle.
 * Taking it back holds it again. It gets a new image if it has made threads or processes or called
 * exec meanwhile, and `*has_run` says whether any thread has moved.
 */
bool debug_control_hand_off(struct debug_control *debug_control,
                            const struct controlled_process *process, GError **error);
bool debug_control_take_back(struct debug_control *debug_control, bool *has_run, GError **error);
