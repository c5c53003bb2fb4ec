/* Runs every analyzer over one replay. */
#pragma once

#include "analyzers/core/analyzer.h"

/* Before the first record is fed. The replay and the options must outlast the analysis. */
struct analysis *analysis_start(struct replay *replay, const struct analysis_options *options);
/* The same with no analyzer. */
struct analysis *analysis_new(struct replay *replay, const struct analysis_options *options);
/* Adds an analyzer after the others, as analysis_start() does for each row of the registry. */
void analysis_register(struct analysis *analysis, const struct analyzer *analyzer);
void analysis_free(struct analysis *analysis);
DEFINE_OWNED(analysis, analysis_free)

/* After the last record, and only once: fills in the results and the findings. */
void analysis_finish(struct analysis *analysis);
/*
 * After that, and only once: fills in `tables`, in the order of the report. To save memory, it
 * frees `stacks` and empties the rows of the stack sections.
 */
void analysis_tabulate(struct analysis *analysis);
