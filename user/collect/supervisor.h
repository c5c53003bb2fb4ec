/*
 * Follows a program with ptrace, and holds it at fork, exec, dlopen and the exit of its first
 * thread while probes are placed. It changes nothing that would outlive memtrace's death.
 */
#pragma once

#include "collect/launch.h"
#include "collect/tracer.h"

struct supervisor;

/* What is known of the launched process. */
struct program_state {
    bool has_ended;
    int status; /* as a shell gives it */
    bool is_stopped;
    uint64_t signalled_at[NSIG]; /* when each signal last reached it */
};

struct supervisor *supervisor_new(struct tracer *tracer, struct engine *engine,
                                  const struct engine_context *context);
void supervisor_free(struct supervisor *supervisor);

/* Lets the child go, and returns once the program is traced. Otherwise the child is gone. */
bool supervisor_launch(struct supervisor *supervisor, const struct launch *launch, GError **error);
/* For an engine that stops a process to place its probes. Existing descendants are taken too. */
bool supervisor_attach(struct supervisor *supervisor, pid_t pid, GError **error);
/* Serves the threads that wait. Call it on SIGCHLD, and again while it returns true. */
bool supervisor_serve(struct supervisor *supervisor);
/* After another tracer had the image: forgets its threads that have ended, or `all` of them. */
void supervisor_drop_lost(struct supervisor *supervisor, const struct image *image, bool all);
/* Ends the images; each thread is then let go as it is served. */
void supervisor_leave(struct supervisor *supervisor);

/* Threads that are still followed and may yet stop. */
unsigned supervisor_thread_count(const struct supervisor *supervisor);
struct program_state *supervisor_program(struct supervisor *supervisor);
