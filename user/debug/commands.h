/* The prompt's commands. */
#pragma once

#include "debug/debugger.h"

struct debug_command {
    const char *name, *alias; /* the latter may be NULL */
    const char *operands;     /* as in "[N] ADDRESS" */
    const char *summary;      /* one line */
    const char *details;      /* further lines for `help NAME`; or NULL */
    const char *keywords;     /* separated by spaces, for completion; or NULL */
    bool needs_process;       /* refused once the program is gone */
    /* `words` follow the name, and end in NULL. An error is shown, and then the prompt again. */
    bool (*run)(struct debugger *debugger, char **words, GError **error);
};

/* In the order of `help`. Some file defines NAME_command for each. */
/* clang-format off */
#define DEBUG_COMMANDS(X) \
    X(run) X(continue) X(break) X(breakpoints) X(delete) X(threads) X(detach) X(quit) X(help) \
    X(bt) X(blocks) X(whois) X(holders) X(lost) X(x) X(image) X(gdb) X(watch)
/* clang-format on */

#define DECLARE_COMMAND(name) extern const struct debug_command name##_command;
DEBUG_COMMANDS(DECLARE_COMMAND)
#undef DECLARE_COMMAND

/* Ends with NULL. */
extern const struct debug_command *const COMMAND_TABLE[];

/* By name or alias, in any letter case. */
const struct debug_command *command_find(const char *name, GError **error);
/* For a command with no operands. */
bool command_takes_nothing(char **words, GError **error);
/* Splits a line as a shell would, and runs it. A blank line or a comment does nothing. */
bool command_run_line(struct debugger *debugger, const char *line, GError **error);
