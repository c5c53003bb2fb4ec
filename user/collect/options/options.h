/* What to record, and how. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#include "abi/event.h"
#include "collect/options/listen_address.h"
#include "session/writer.h"

/* Allocations and releases are always recorded, and launches wherever accesses are. */
enum recorded_events {
    EVENTS_ALLOC = 1,
    EVENTS_FREE = 2,
    EVENTS_LAUNCH = 4,
    EVENTS_ACCESS = 8,
    EVENTS_TRACEBACK = 16,
};

enum recorded_levels {
    LEVEL_OP = 1,
    LEVEL_KERNEL = 2,
};

/* For base/name_set.h. */
#define EVENT_NAMES ((const char *const[]){"alloc", "free", "launch", "access", "traceback", NULL})
#define LEVEL_NAMES ((const char *const[]){"op", "kernel", NULL})
#define COLLECTED_ANALYSES ((const char *const[]){"leaks", "inefficient", "decompose", NULL})

/* Follows a recording as it is made. The functions run on the controlling thread. */
struct live_consumer {
    struct record_tap tap;
    /* The probes are in place. A thread that is started now leaves the signals to collect. */
    void (*begun)(void *state);
    bool (*wants_more)(void *state);
    /* The last record is written. A launched program may yet be waited for. */
    void (*ended)(void *state);
    void *state;
    int program_streams[3]; /* a launched program's standard streams; -1 for memtrace's own */
};

struct collect_options {
    char **program; /* to launch, with its arguments; or NULL */
    pid_t pid;      /* to attach to; or 0 */
    const char *engine;
    const char *output; /* NULL stores no session, which takes a live consumer */
    const struct live_consumer *live_consumer; /* or NULL */
    const struct debugger_ops *debugger_ops;   /* or NULL; it needs the ptrace engine */
    const char *command_line;                  /* memtrace's own */
    char **probes;                             /* the user's specs; or NULL */
    struct capture_settings capture;
    unsigned layers;
    unsigned events;                /* enum recorded_events */
    char **devices;                 /* as device_filter_parse() gives them; NULL for all */
    unsigned levels;                /* enum recorded_levels */
    unsigned analyses;              /* of COLLECTED_ANALYSES; 0 if none was named */
    const char *watch, *steps_text; /* as typed; or NULL */
    GArray *host_watches;           /* struct host_watch_spec; or NULL */
    GArray *steps;                  /* as step_list_parse() gives them; NULL for all */
    struct listen_address listen;
    bool deferred;
    bool traces_access;       /* --trace access: single loads and stores */
    uint64_t max_accesses;    /* of those, for the whole run */
    const char *allocated_by; /* the function whose blocks they are of; NULL for device buffers */
    /* 0 leaves these open. */
    uint64_t duration, buffer_size, max_session_size;
    struct keep keep;
    const char *keep_text; /* as typed; or NULL */
    uint64_t snapshot_period;
    bool allows_stop;                /* for a whole snapshot, where the process cannot be copied */
    bool takes_snapshots;            /* unasked */
    bool expects_snapshot_requests;  /* so it keeps what they need, even if it takes none unasked */
    const char *const *symbol_paths; /* for their names; or NULL */
    bool inherit, as_root, no_kprobes;
    bool through_shutdown; /* a Python process ends at its exit, not at its shutdown */
    bool handshake;        /* `pid` has started the collector; see handshake.h */
    bool keeps_stdout;     /* memtrace will write to it afterwards */
};
