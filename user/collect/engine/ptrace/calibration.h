/*
 * Measures what each style of hook costs, by running the recorder in memtrace itself. A hook costs
 * as much as a quick malloc, so durations leave that out.
 */
#pragma once

#include "abi/recorder_memory.h"

/* All are 0 where memtrace may not run generated code. It takes about a millisecond. */
struct hook_costs calibrate_hooks(void);
