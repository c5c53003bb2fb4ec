/* A session that holds one snapshot and no events: of a process that is not recorded, or a core. */
#pragma once

#include "snapshot/snapshot.h"

struct single_snapshot_options {
    const char *output;              /* the folder to make the session in */
    const char *command_line;        /* memtrace's own */
    const char *const *symbol_paths; /* or NULL */
    bool allows_stop;                /* see struct capture_request */
};

/* These two return the session's folder. */
char *single_snapshot_of_process(pid_t pid, const struct single_snapshot_options *options,
                                 GError **error);
char *single_snapshot_of_core(const char *path, const struct single_snapshot_options *options,
                              GError **error);
