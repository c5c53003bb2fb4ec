/*
 * Follows a program's processes and threads, and holds each at its birth and at exec while probes
 * are placed. It attaches with ptrace only when a thread asks (control.h), or where threads cannot
 * ask. It changes nothing that would outlive memtrace's death.
 */
#pragma once

#include "collect/launch/launch.h"
#include "collect/supervisor/tracer.h"

struct snapshot_order;
struct supervisor;

/* What is known of the launched process. */
struct program_state {
    bool has_ended;
    int status; /* as a shell gives it */
    bool is_stopped;
};

struct supervisor *supervisor_new(struct tracer *tracer, struct engine *engine,
                                  const struct engine_context *context, GError **error);
void supervisor_free(struct supervisor *supervisor);

/* Lets the child go, and returns once the program is traced. Otherwise the child is gone. */
bool supervisor_launch(struct supervisor *supervisor, const struct launch *launch, GError **error);
/* For an engine that stops a process to place its probes. Existing descendants are taken too. */
bool supervisor_attach(struct supervisor *supervisor, pid_t pid, GError **error);

/* Readable when a process has exited. */
int supervisor_exit_fd(const struct supervisor *supervisor);
/*
 * Serves the threads that wait. Call it on SIGCHLD, at the recording's alert and its `notices`, at
 * an exit, and again while it returns true.
 */
bool supervisor_serve(struct supervisor *supervisor, unsigned notices);
/*
 * Whether to look again at once, and not sleep: requests come in series, and each wake-up from
 * sleep holds the program for longer than most take to serve. Call it until it is false before
 * sleeping.
 */
bool supervisor_keep_polling(struct supervisor *supervisor);
/* Sees a request sooner than the recording's alert tells of it. */
bool supervisor_has_request(const struct supervisor *supervisor);
/* Looks for what has happened unannounced. Call it several times a second. */
void supervisor_tick(struct supervisor *supervisor);

/* Returns false if the image cannot be stopped just now. See snapshotter_take(). */
bool supervisor_take_snapshot(struct supervisor *supervisor, const struct tracee *tracee,
                              const struct snapshot_order *order);

/* After another tracer had the image: forgets its threads that have ended, or `all` of them. */
void supervisor_drop_lost(struct supervisor *supervisor, const struct tracee *tracee, bool all);
/* Ends the images, each with a snapshot; each thread that is attached is then let go as it is
 * served. */
void supervisor_leave(struct supervisor *supervisor);

/* Threads that are still followed. */
unsigned supervisor_thread_count(const struct supervisor *supervisor);
struct program_state *supervisor_program(struct supervisor *supervisor);
