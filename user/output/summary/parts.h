/* The parts of the summary, which summary.c puts in order. */
#pragma once

#include "analyzers/core/analyzer.h"
#include "output/summary/screen.h"

/* ranks.c: a screen of its own. */
void summarize_ranks(FILE *stream, const struct ranks *ranks, const GArray *findings);

/* findings.c: the numbered list. */
void summarize_findings(struct screen *screen, struct analysis *analysis);
