/*
 * A core file lacks what the kernel kept for the program and what the program marked as not to be
 * dumped, and its threads stopped wherever they were. This judges whether any of that can matter.
 */
#pragma once

#include "snapshot/capture/core_modules.h"

/* Why a pointer may be missed, to follow "as"; or NULL. `modules` holds struct core_module. */
char *core_doubt(const struct core_file *core, const GArray *modules);
