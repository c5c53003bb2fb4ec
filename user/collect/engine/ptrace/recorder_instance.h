/*
 * The recorder in one image. Each step leaves the process sound if memtrace dies after it: first
 * memory that nothing refers to, then each thread's slot register, and only then the jumps.
 */
#pragma once

#include "collect/engine/ptrace/channel.h"
#include "collect/ledgers/notes.h"
#include "process/code_areas.h"
#include "process/module_table.h"

/* What all recorder instances of a run share. */
struct recorder_context {
    struct channel_setup setup;
    const struct collect_options *options;
    struct notes *notes;
    bool has_found_allocating_function; /* that of --allocated-by */
    uint32_t landing_room;              /* for arguments on the stack */
    struct module_table *plans;         /* struct hook_plan */
    struct module_table *landings;      /* the cache of landings.h */
    struct hook_costs costs;
    bool has_costs;
};

/* Starts zeroed. */
struct recorder_instance {
    struct channel *channel;
    struct unwind_ranges *ranges;
    GHashTable *slots; /* by tid */
    GArray *patches;
    GArray *redirects; /* struct redirects, for each copy of Python */
    uint64_t recorder, fork_marker, frame_marker;
    struct code_area spare; /* mapped with the recorder, for the hooks of the first libraries */
    GArray *code;           /* the image's, as last followed */
    uint64_t postponed;     /* the program's own range, if its hooks await a landing in a library */
    bool has_trapper;
    bool has_libc_hooks, lacks_control_hook;
};

/* The memory that it shares with us; NULL if the image has no recorder. */
struct recorder_process *recorder_process_of(const struct tracee *tracee);
/* Follows the image's code. To place hooks it stops threads, and leaves them stopped. */
bool recorder_instance_update(struct recorder_instance *instance, struct recorder_context *shared,
                              struct tracee *tracee, GError **error);
/* For a new thread, at its first stop. */
bool recorder_instance_add_thread(struct recorder_instance *instance, const struct tracee *tracee,
                                  pid_t tid, GError **error);
void recorder_instance_remove_thread(struct recorder_instance *instance, pid_t tid);
/* Takes the hooks out of a forked child, at its first stop, that is not to be traced. */
void recorder_instance_spare_child(const struct recorder_instance *instance, pid_t child);
/* Takes them out of the image, if that runs on, and frees the rest. */
void recorder_instance_clear(struct recorder_instance *instance, const struct tracee *tracee);
