/*
 * Hands a process to another tracer, in a job-control stop so that it cannot run in between. A
 * guardian process sends SIGCONT if memtrace dies meanwhile.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct gdb_handoff;

struct gdb_handoff_outcome {
    bool has_run;
    bool has_grown; /* it has threads or children that it had not */
};

/* If memtrace dies during the handoff, the stop ends. */
struct gdb_handoff *gdb_handoff_begin(pid_t pid, GError **error);
/* Frees the handoff. On success the process is held, and needs a SIGCONT before it can go on. */
bool gdb_handoff_end(struct gdb_handoff *handoff, struct gdb_handoff_outcome *outcome,
                     GError **error);
