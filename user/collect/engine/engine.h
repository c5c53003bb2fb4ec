/* A way to get events out of processes. All calls come from the controlling thread. */
#pragma once

#include <signal.h>

#include "collect/pipeline/recording.h"
#include "collect/probes/sites.h"
#include "process/tracee.h"

struct engine_context {
    const struct collect_options *options;
    const struct probe_table *table;
    bool supervised;
    /* Set between open() and start(). */
    struct recording *recording;
    struct notes *notes;
    struct watcher *watcher;
    struct snapshotter *snapshotter;     /* NULL once no more snapshots can be taken */
    struct debug_control *debug_control; /* NULL without a debugger */
    void (*tell_change)(struct debug_control *debug_control); /* of threads, processes or code */
};

/* The first member of each engine's own state. */
struct engine {
    const struct engine_class *class;
    char *kprobes; /* the entry points at which it sees ioctls; NULL if it sees them in libc */
};

/* One that shares an image's memory. */
struct new_thread {
    pid_t tid, pid;  /* the process is not the image's for a child made with CLONE_VM */
    bool is_vforked; /* its parent waits for its exec or exit */
};

struct engine_class {
    const char *name;
    bool outlives_anchor; /* its probes see as much once that thread has exited */
    bool has_recorder; /* in the process, so that requests.h, watch_requests.h and halts.h apply */
    /* Whether this user can run it here; `findings` gains lines for `doctor`. */
    bool (*check)(GPtrArray *findings, GError **error);
    /* `context` outlasts the engine, and the engine outlasts the recording. */
    struct engine *(*open)(const struct engine_context *context, GError **error);
    void (*start)(struct engine *engine);
    /* For notes on the whole run; or NULL. */
    void (*conclude)(struct engine *engine);
    void (*free)(struct engine *engine);

    /* For a new image, and after each change of its code or its anchor. */
    bool (*place_probes)(struct engine *engine, struct tracee *tracee, GError **error);
    /* No event of the image is sent after this. It follows a failed place_probes() too. */
    void (*remove_tracee)(struct engine *engine, struct tracee *tracee);

    /* With no control hooks, a thread whose libraries are changing is held by a signal. */
    bool (*claim_signal)(struct engine *engine, struct tracee *tracee, const siginfo_t *signal);

    /* The rest may be NULL. New threads are at their first stop. */
    void (*tick)(struct engine *engine, struct tracee *tracee);
    void (*add_thread)(struct engine *engine, struct tracee *tracee,
                       const struct new_thread *thread);
    void (*remove_thread)(struct tracee *tracee, pid_t tid);

    /* These four with `has_recorder`. One that only gives another engine its control hooks: */
    struct engine *(*open_for_control)(const struct engine_context *context);
    /* For a process stopped after an exec: lets it go, to make the same exec again untraced. */
    bool (*repeat_exec)(const struct tracee *tracee);
    /* For a forked child that gets no image of its own. */
    void (*spare_child)(const struct tracee *parent, pid_t child);
    struct own_memory (*measure)(const struct tracee *tracee);
};

extern const struct engine_class PTRACE_ENGINE, UPROBE_ENGINE;
/* Ends with NULL. */
extern const struct engine_class *const ENGINES[];

/* Opens the engine of that name, or for "auto" the best one that works. */
struct engine *engine_open(const char *name, struct engine_context *context, GError **error);
/* The one that places the control hooks for `engine`: itself, or a new one; NULL if none does. */
struct engine *engine_for_control(struct engine *engine, const struct engine_context *context);
/* After the ptrace engine has been refused a process: whether "auto" is to try uprobes. */
bool engine_may_fall_back(const struct collect_options *options);
bool engine_name_check(const char *name, GError **error);
