/* Runs a recording under the prompt: stops the program, takes commands, and lets it go on. */
#pragma once

#include "collect/options/options.h"
#include "debug/prompt.h"

struct control;

/* Adjusts `options` for the run. Both they and `prompt` must outlast it. */
struct control *control_new(struct collect_options *options, struct prompt *prompt,
                            char **symbol_paths);
void control_free(struct control *control);
DEFINE_OWNED(control, control_free)

/* Whether the program was traced at all. */
bool control_has_begun(const struct control *control);
/* Whether a command failed that nobody typed. */
bool control_script_failed(const struct control *control);
