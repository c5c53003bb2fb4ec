/* Records one session, from the launch or attach to the end. */
#pragma once

#include "base/error.h"
#include "collect/options/options.h"

struct collect_result {
    char *session;  /* its folder, also after a failure if there is something to read; or NULL */
    int status;     /* of a launched program, as a shell gives it */
    int exec_errno; /* why it could not be run */
};

/* Takes over the process's signals. A launched program is waited for, whatever fails. */
bool collect_run(const struct collect_options *options, struct collect_result *result,
                 GError **error);
/* The process that has the thread `given`, if it can have memory to trace. */
bool collect_find_process(pid_t given, pid_t *pid, GError **error);
