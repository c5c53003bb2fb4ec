#pragma once

#include "base/table.h"

#define STEP_LEAKS_TITLE "STEP LEAKS"

/* NULL if the report's steps were judged; otherwise a sentence that says why not. */
const char *step_leaks_unsupported_reason(const GPtrArray *tables);
