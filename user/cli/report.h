/* `memtrace report`, and the half of `memtrace profile` that is the same. */
#pragma once

#include "cli/options.h"

struct report_command;

/* Adds every option of `report` but -i to `parser`. */
struct report_command *report_command_new(struct option_parser *parser);
void report_command_free(struct report_command *command);
DEFINE_OWNED(report_command, report_command_free)

/* After parsing: converts the values and reads the files that they name. */
bool report_command_prepare(struct report_command *command, GError **error);
/* Those of --symbol-path; or NULL. */
const char *const *report_command_symbol_paths(const struct report_command *command);
/* --data-format then leaves out msmemscope_unwanted_layers(). */
void report_command_omit_host_events(struct report_command *command);
/* Runs none of those that --analysis can name. */
void report_command_skip_analyses(struct report_command *command);
/* Writes the report into the session and prints the summary on `summary`. */
bool report_command_run(struct report_command *command, const char *session, FILE *summary,
                        GError **error);

int report_main(char **argv);
