/*
 * What the prompt's commands see. They run on the thread that traces the program, so ptrace() on a
 * stopped thread works.
 */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"
#include "collect/options/options.h"
#include "replay/live.h"

enum program_phase {
    PROGRAM_UNSTARTED, /* held at its first instruction, before the loader has run */
    PROGRAM_STOPPED,
    PROGRAM_RUNNING, /* asked to go on; no command runs until it stops */
    PROGRAM_GONE,    /* it has ended or was let go; the replay remains */
};

struct debugger {
    const struct collect_options *options;
    int terminal; /* where commands are typed, or -1; standard input is no longer it */
    /* At a stop it holds every event so far, and the names of their frames. Lock it to read. */
    struct live_replay *live;
    GPtrArray *symbol_paths; /* char *, from --symbol-path; commands may add. NULL-terminated */

    enum program_phase phase;
    /* The process that is, or was last, stopped. */
    pid_t pid;
    uint32_t image;
    GArray *threads; /* pid_t: all of its threads, each in a ptrace stop */
    pid_t thread;    /* the one that commands look at */
    /*
     * The thread that stopped at a recorded event, or 0. Its registers are then the recorder's, and
     * `event_stack` is its stack in the replay's catalog, or 0 where the event has none.
     */
    pid_t event_thread;
    uint32_t event_stack;
    enum layer event_layer;
    uint64_t event_address, event_bytes; /* of the block that the event is about; or 0 */

    GPtrArray *breakpoints, *stops; /* see breakpoints.h */
    unsigned last_breakpoint;
    struct event_breaks *event_breaks;
    struct code_breaks *code_breaks;
    struct debug_control *debug_control; /* NULL once the program is gone */
    struct inspection *inspection;       /* see inspection.h */
    bool is_leaving, has_killed;
};

/* One line of a command's answer; the newline is added, and control characters are spelt out. */
G_GNUC_PRINTF(2, 3) void debugger_say(struct debugger *debugger, const char *format, ...);
/* Where the answers go: stdout at the prompt, stderr under --batch with a launched program. */
FILE *debugger_output(const struct debugger *debugger);

/*
 * Stops tracing the stopped process and leaves it in a job-control stop, for another debugger to
 * attach to. debugger_take_back() must follow, and fails if the process has ended meanwhile.
 */
bool debugger_let_go(struct debugger *debugger, GError **error);
bool debugger_take_back(struct debugger *debugger, GError **error);
