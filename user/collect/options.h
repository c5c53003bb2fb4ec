/* What to record, and how. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "event.h"

/* What --events adds to allocations and releases. */
enum recorded_events {
    EVENTS_LAUNCH = 1,
    EVENTS_ACCESS = 2,
};

struct collect_options {
    char **program; /* to launch, with its arguments; or NULL */
    pid_t pid;      /* to attach to; or 0 */
    const char *engine;
    const char *output;
    const char *command_line; /* memtrace's own */
    char **probes;            /* the user's specs; or NULL */
    struct capture_settings capture;
    unsigned layers;
    unsigned events; /* enum recorded_events */
    char **devices;  /* as device_filter_parse() gives them; NULL for all */
    /* 0 leaves these open. */
    uint64_t duration, buffer_size, max_session_size;
    bool inherit, as_root, no_kprobes;
    bool keeps_stdout; /* memtrace will write to it afterwards */
};
