/* The parts of the summary, which summary.c puts in order. */
#pragma once

#include "analyzers/core/analyzer.h"
#include "output/summary/screen.h"

/* ranks.c: a screen of its own. */
void summarize_ranks(FILE *stream, const struct ranks *ranks, const GArray *findings);

/* stacks.c */
void summarize_growth(struct screen *screen, const struct analysis *analysis);
void summarize_peaks(struct screen *screen, const struct analysis *analysis);
void summarize_left(struct screen *screen, const struct analysis *analysis);
