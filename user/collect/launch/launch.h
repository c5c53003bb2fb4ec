/* Starts the program as the user would have, but not before memtrace is ready. */
#pragma once

#include "base/error.h"
#include "collect/options/options.h"

struct launch {
    pid_t pid;
    int channel; /* to the child, until it has executed the program */
};

/*
 * Forks a child that waits. Call it before memtrace opens descriptors or touches signals and
 * limits, so that the program inherits none of that.
 */
bool launch_prepare(const struct collect_options *options, struct launch *launch, GError **error);
/* For the program alone. Call it before the release. */
void launch_set_variable(const struct launch *launch, const char *name, const char *value);
void launch_release(const struct launch *launch);
/* For a child that ended with no exec: sets `error`, whose code is exec's errno. */
void launch_explain(const struct launch *launch, const char *program, GError **error);
/* Ends a child that has run none of the program. */
void launch_cancel(const struct launch *launch);
