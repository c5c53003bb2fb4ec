/* A session that holds one snapshot and no events: of a process that is not recorded, or a core. */
#pragma once

#include "snapshot/snapshot.h"

/* What the session says of the process. It owns the texts, any of which may be NULL. */
struct examined_process {
    pid_t pid;
    char *name, *path, *arguments, *command_line, *directory;
    struct process_memory_record memory; /* not stored if its RSS is 0 */
};

void examined_process_clear(struct examined_process *process);

struct single_snapshot_options {
    const char *output;              /* the folder to make the session in */
    const char *command_line;        /* memtrace's own */
    const char *const *symbol_paths; /* or NULL */
};

/* These two return the session's folder. */
char *single_snapshot_of_process(pid_t pid, const struct single_snapshot_options *options,
                                 GError **error);
char *single_snapshot_of_core(struct address_space *space, const struct examined_process *process,
                              const struct single_snapshot_options *options, GError **error);
