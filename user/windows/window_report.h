/*
 * What is said of a window. It is a short part of a run that goes on, so it has no verdict on
 * growth, and nothing on memory from before it.
 */
#pragma once

#include "analyzers/core/analyzer.h"

/*
 * Adds two tables for a finished analysis: FINDINGS, with each line that has 1% of its ledger's
 * peak or live bytes, and TOTALS. With `skips_imports`, what loading code took is in neither.
 */
void window_report(struct analysis *analysis, bool skips_imports, GPtrArray *tables);
