/* `memtrace collect`, and what `memtrace profile` and `memtrace top` share with it. */
#pragma once

#include "cli/options.h"
#include "collect/options/options.h"

#define COLLECT_OPERANDS "[--] APP [ARGS...] | -p PID"

struct collect_command;

/* Adds every option of `collect` to `parser`. Unless `always_stores`, only -o makes a session. */
struct collect_command *collect_command_new(struct option_parser *parser, bool always_stores);
void collect_command_free(struct collect_command *command);
DEFINE_OWNED(collect_command, collect_command_free)

/* Parses `argv` and converts the values. */
bool collect_command_parse(struct collect_command *command, struct option_parser *parser,
                           char **argv, GError **error);
/* Once parsed, they may be adjusted until the run. */
struct collect_options *collect_command_options(struct collect_command *command);
/* Prints its own errors, and returns the exit status. Any `session` is set if all went well. */
int collect_command_run(struct collect_command *command, bool keeps_stdout, char **session);

bool parse_pid(const char *text, pid_t *pid, GError **error);
void print_session_path(const char *session);
