/* Lends a process to another tracer, in a job-control stop so that it cannot run in between. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct loan;

struct loan_outcome {
    bool has_run;
    bool has_grown; /* it has threads or children that it had not */
};

/* If memtrace dies during the loan, the stop ends. */
struct loan *loan_begin(pid_t pid, GError **error);
/* Frees `loan`. On success the process is held, and needs a SIGCONT before it can go on. */
bool loan_end(struct loan *loan, struct loan_outcome *outcome, GError **error);
