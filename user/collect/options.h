/* What to record, and how. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "event.h"

struct collect_options {
    char **program; /* to launch, with its arguments; or NULL */
    pid_t pid;      /* to attach to; or 0 */
    const char *engine;
    const char *output;
    const char *command_line; /* memtrace's own */
    char **probes;            /* the user's specs; or NULL */
    struct capture_settings capture;
    unsigned layers;
    /* 0 leaves these open. */
    uint64_t duration, buffer_size, max_session_size;
    bool inherit, as_root;
    bool keeps_stdout; /* memtrace will write to it afterwards */
};
