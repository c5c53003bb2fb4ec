/* The `rate` of a row of SECTION_STEP_LEAKS is in bytes a step. */
#pragma once

#include "analyzers/core/analyzer.h"

/* NULL if the steps were judged; otherwise a sentence that says why not. */
const char *step_leaks_no_verdict(const struct analysis *analysis);
