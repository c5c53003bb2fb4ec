/* Which of an image's code is the Python whose frames are read. */
#pragma once

#include "process/module.h"

/* One of `code` (struct code_range), or NULL. */
const struct code_range *python_runtime_range(const GArray *code);
/* Brings an engine's copy up to date, while the process may be reading it. */
void python_runtime_publish(const GArray *code, struct python_runtime *shared);
/* The same for its `shutdown`. A program that embeds Python has none, as it may go on after it. */
void python_runtime_publish_shutdown(const GArray *code, struct python_runtime *shared);
