/* The paragraphs of the summary that list the highlights. */
#pragma once

#include "analyzers/core/analyzer.h"
#include "output/summary/screen.h"

void summarize_growth(struct screen *screen, const struct analysis *analysis);
void summarize_peaks(struct screen *screen, const struct analysis *analysis);
void summarize_left(struct screen *screen, const struct analysis *analysis);
