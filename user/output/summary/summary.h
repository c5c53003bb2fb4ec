/* Each prints one screen about results that are finished. */
#pragma once

#include <stdio.h>

#include "analyzers/compare/compare.h"
#include "analyzers/core/analyzer.h"

/* How much, where, what was left, and how far to trust it; after any ranks. */
void summary_print(FILE *stream, struct analysis *analysis);
void summary_print_comparison(FILE *stream, const struct comparison *comparison);
