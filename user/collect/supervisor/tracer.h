/* The traced images. It tells the engine and the recording of each change that it is told of. */
#pragma once

#include "collect/engine/engine.h"

struct tracer;

struct tracer *tracer_new(struct engine *engine, const struct engine_context *context);
/* Leaves the images that remain. Their modules last until tracer_free(), after the recording's end.
 */
void tracer_leave_all(struct tracer *tracer);
void tracer_free(struct tracer *tracer);

/* struct tracee */
const GPtrArray *tracer_tracees(const struct tracer *tracer);

struct tracee_birth {
    pid_t pid, anchor;
    enum image_origin origin;
    uint32_t parent;
    const struct tracee *forked_from; /* or NULL */
    bool is_held;                     /* its only thread is stopped at the exec or fork */
};

struct tracee *tracer_add_tracee(struct tracer *tracer, const struct tracee_birth *birth,
                                 GError **error);
/* The same for any process but the first, whose failure is a gap and no error. */
struct tracee *tracer_add_descendant(struct tracer *tracer, const struct tracee_birth *birth);
/* Frees `image`. */
void tracer_end_tracee(struct tracer *tracer, struct tracee *tracee, enum end_reason end_reason,
                       int status);

/* Follows loaded and unloaded libraries; `held` says that none of their code has run yet. */
bool tracer_rescan(struct tracer *tracer, struct tracee *tracee, bool held);
void tracer_move_anchor(struct tracer *tracer, struct tracee *tracee, pid_t anchor);
/* For a thread that waits at a change of libraries, or with a watch request. `tid` may be 0. */
void tracer_serve_loader(struct tracer *tracer, struct tracee *tracee, bool held, pid_t tid);
/* For a thread that waits where its Python begins to shut down. */
void tracer_serve_shutdown(struct tracer *tracer, struct tracee *tracee);
/* Tells the debugger, if any, of a new thread, process or library. */
void tracer_tell_change(struct tracer *tracer);
/* For a new thread of the image, at its first stop. */
void tracer_add_thread(struct tracer *tracer, struct tracee *tracee,
                       const struct new_thread *thread);
void tracer_remove_thread(struct tracer *tracer, struct tracee *tracee, pid_t tid);
/* For a forked child, at its first stop, that gets no image of its own. */
void tracer_spare_child(struct tracer *tracer, const struct tracee *parent, pid_t child);
/* For a process that lost privileges by being traced at its exec: gives them back if it can. */
void tracer_let_go_at_exec(struct tracer *tracer, pid_t pid);
void tracer_sample_memory(struct tracer *tracer, struct tracee *tracee, bool thorough);
/* Does for each image what is due several times a second. */
void tracer_tick(struct tracer *tracer);
/* For a process that ended unannounced. `raw_peak` is its high-water mark of RSS, or 0. */
void tracer_miss_last_sample(struct tracer *tracer, struct tracee *tracee, uint64_t raw_peak);
/* Names each of the user's probes that matched no function. */
void tracer_note_unmatched_probes(struct tracer *tracer);
/* The work that a held process need not wait for. */
void tracer_tidy(struct tracer *tracer);
