/* What a debugger can do to the processes that the ptrace engine records. One thread uses it. */
#pragma once

#include "collect/engine/halts.h"
#include "collect/options/debugger_ops.h"
#include "collect/watch/order.h"

struct engine_context;
struct supervisor;
struct tracer;

struct debug_control *debug_control_new(const struct engine_context *context, struct tracer *tracer,
                                        struct supervisor *supervisor);
void debug_control_free(struct debug_control *control);
/* For `tell_change` of the engine context. */
void debug_control_tell_change(struct debug_control *control);

struct controlled_process {
    uint32_t image;
    pid_t pid;
};

/* Each gives an array, to be freed: of the above, of struct code_range and of struct halted_thread.
 */
GArray *debug_control_processes(const struct debug_control *control);
GArray *debug_control_code(const struct debug_control *control, uint32_t image);
/* The threads that wait in the recorder. Their events may not be recorded yet. */
GArray *debug_control_halted(const struct debug_control *control);

/* For all processes, present and future; NULL for none. It forgets passed stacks and allowances. */
void debug_control_set_halts(struct debug_control *control,
                             const struct halt_conditions *conditions);
/* The heap's bytes that the image has been given while halts were set. */
uint64_t debug_control_allocated(const struct debug_control *control, uint32_t image);
/* Threads also halt once that count is over `allowance`, which is 0 at first. */
void debug_control_set_allowance(struct debug_control *control, uint32_t image, uint64_t allowance);
/* With `passes_stack`, min_size_by_stack will halt no thread at this one's stack again. */
void debug_control_release(struct debug_control *control, const struct halted_thread *thread,
                           bool passes_stack);

/*
 * A thread that writes is kept in place until the debugger has had its turn. The error's code is
 * E2BIG for more bytes than can be watched, and ENOSPC if other watches or breakpoints are in the
 * way.
 */
bool debug_control_watch(struct debug_control *control, uint32_t image,
                         const struct watch_order *order, GError **error);
void debug_control_unwatch(struct debug_control *control, uint32_t image, const void *state);

/*
 * Examines a stopped image, with its recorded blocks. It must not run until the result has been
 * freed with kept_snapshot_free(); both are in collect/snapshots/snapshotter.h.
 */
struct kept_snapshot *debug_control_snapshot(struct debug_control *control, uint32_t image,
                                             GError **error);

/* For a program that is left before its loader has run: it is not said to lack an allocator. */
void debug_control_excuse_unstarted(struct debug_control *control, uint32_t image);

/* Returns once all that has been sent is recorded; and once its frames are named. */
void debug_control_catch_up(struct debug_control *control);
void debug_control_await_names(struct debug_control *control);

/*
 * Leaves a held process to another tracer, stopped as by SIGSTOP, and with the recorder idle.
 * Taking it back holds it again. It gets a new image if it has made threads or processes or called
 * exec meanwhile, and `*has_run` says whether any thread has moved.
 */
bool debug_control_hand_off(struct debug_control *control, const struct controlled_process *process,
                            GError **error);
bool debug_control_take_back(struct debug_control *control, bool *has_run, GError **error);
