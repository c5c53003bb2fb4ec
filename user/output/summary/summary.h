/* Each prints one screen about results that are finished. */
#pragma once

#include <stdio.h>

#include "analyzers/compare/compare.h"
#include "analyzers/compare/ranks.h"

/* How much, where, what was left, and how far to trust it. */
void summary_print(FILE *stream, struct analysis *analysis);
/* The ranks of a job side by side. `findings` has had ranks_add_finding(). */
void summary_print_ranks(FILE *stream, const struct ranks *ranks, const GArray *findings);
void summary_print_comparison(FILE *stream, const struct comparison *comparison);
