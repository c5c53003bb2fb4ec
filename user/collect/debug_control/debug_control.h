/* What a debugger can do to the processes that the ptrace engine records. One thread uses it. */
#pragma once

#include <signal.h>

#include "abi/halt_conditions.h"
#include "binary/elf_file.h"
#include "collect/watch/order.h"

struct steering;
struct engine_context;
struct supervisor;
struct tracer;

enum signal_fate {
    SIGNAL_PASSED, /* to the supervisor, which drops memtrace's own */
    SIGNAL_DROPPED,
    /* After these two the thread stays where it is, and `steer` is called before any other is
     * served. */
    SIGNAL_PASSED_AT_STOP,
    SIGNAL_POSTPONED, /* it is asked about again */
};

/* The debugger's side. */
struct pilot {
    /* After anything has happened. No stopped thread goes on until it returns. */
    void (*steer)(void *state, struct steering *steering, bool is_interrupted);
    /* There is a new thread, process or library, and none of its code has run. */
    void (*changed)(void *state, struct steering *steering);
    enum signal_fate (*signalled)(void *state, uint32_t image, pid_t tid, const siginfo_t *signal);
    void *state;
    bool takes_interrupts; /* SIGINT is for `steer`, and neither ends the run nor is passed on */
};

struct steering *steering_new(const struct engine_context *context, struct tracer *tracer,
                              struct supervisor *supervisor);
void steering_free(struct steering *steering);
/* For the tracer and the supervisor; `steering` may be NULL. */
void steering_tell_change(struct steering *steering);

struct steered_process {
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
GArray *steering_processes(const struct steering *steering);
GArray *steering_code(const struct steering *steering, uint32_t image);
/* The threads that wait in the recorder. Their events may not be recorded yet. */
GArray *steering_halted(const struct steering *steering);

/* For all processes, present and future; NULL for none. It forgets passed stacks and allowances. */
void steering_set_halts(struct steering *steering, const struct halt_conditions *conditions);
/* The heap's bytes that the image has been given while halts were set. */
uint64_t steering_allocated(const struct steering *steering, uint32_t image);
/* Threads also halt once that count is over `allowance`, which is 0 at first. */
void steering_set_allowance(struct steering *steering, uint32_t image, uint64_t allowance);
/* With `passes_stack`, least_size_by_stack will halt no thread at this one's stack again. */
void steering_release(struct steering *steering, const struct halted_thread *thread,
                      bool passes_stack);

/*
 * A thread that writes is kept in place until the pilot has steered. The error's code is E2BIG for
 * more bytes than can be watched, and ENOSPC if other watches or breakpoints are in the way.
 */
bool steering_watch(struct steering *steering, uint32_t image, const struct watch_order *order,
                    GError **error);
void steering_unwatch(struct steering *steering, uint32_t image, const void *state);

/* For a program that is left before its loader has run: it is not said to lack an allocator. */
void steering_excuse_unstarted(struct steering *steering, uint32_t image);

/* Returns once all that has been sent is recorded; and once its frames are named. */
void steering_catch_up(struct steering *steering);
void steering_await_names(struct steering *steering);

/*
 * Leaves a held process to another tracer, stopped as by SIGSTOP, and with the recorder idle.
 * Taking it back holds it again. It gets a new image if it has made threads or processes or called
 * exec meanwhile, and `*has_run` says whether any thread has moved.
 */
bool steering_lend(struct steering *steering, const struct steered_process *process,
                   GError **error);
bool steering_take_back(struct steering *steering, bool *has_run, GError **error);
