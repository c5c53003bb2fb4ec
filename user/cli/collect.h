/* `memtrace collect`, and the half of `memtrace profile` that is the same. */
#pragma once

#include "cli/options.h"

#define COLLECT_OPERANDS "[--] APP [ARGS...] | -p PID"

struct collect_command;

/* Adds every option of `collect` to `parser`. */
struct collect_command *collect_command_new(struct option_parser *parser);
void collect_command_free(struct collect_command *command);
DEFINE_OWNED(collect_command, collect_command_free)

/* Parses `argv` and converts the values. */
bool collect_command_parse(struct collect_command *command, struct option_parser *parser,
                           char **argv, GError **error);
/* Prints its own errors, and returns the exit status. `*session` is set if all went well. */
int collect_command_run(struct collect_command *command, bool keeps_stdout, char **session);

int collect_main(char **argv);
