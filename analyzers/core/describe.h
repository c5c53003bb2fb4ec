/*
 * Short descriptions of a session, its memory and its stacks, for findings and for the summary.
 * Those that take an analysis last as long as it does.
 */
#pragma once

#include "analyzers/core/analyzer.h"

/* "app (PID 7), traced for 0.25 s, exit status 0" */
const char *describe_session(struct analysis *analysis);
/* "heap", "pool cuda:0", and "pool host" where the layer has devices too. */
const char *describe_memory(struct analysis *analysis, const struct total *total);
/* " in NAME (PID N)", or "" where there is only one process. */
const char *describe_process(struct analysis *analysis, uint32_t image);

/*
 * "function <- caller <- ...", in about one line. The first module that has a frame with no name
 * there becomes the analysis's `unnamed_module`.
 */
const char *describe_callers(struct analysis *analysis, const struct ledger *ledger,
                             uint32_t stack);
/* The same, after "file:line" where that is known. */
const char *describe_stack(struct analysis *analysis, const struct ledger *ledger, uint32_t stack);
/* "1.5 MiB", or "about 1.5 MiB". */
const char *describe_size(struct analysis *analysis, uint64_t bytes, bool is_estimated);
/* What follows a count of objects of that type, or of none. "100 bytes" would read as a size. */
const char *describe_counted(const char *type, uint64_t count);
/* "killed by SIGSEGV" for an image that a signal ended; otherwise NULL. */
const char *describe_signal(struct analysis *analysis, const struct image *image);
/* The program that was asked for, as it was last called: a wrapper script execs another. */
const struct image *main_image(const struct catalog *catalog);

/* "heap" or "pool cuda:0", whatever else the session has. Free it. */
char *describe_total(const struct total *total);
/* "function (file:line)". Free it. */
char *describe_function(const struct printed_stack *printed);
/* The innermost of `frames` that `others` lacks, by choice a named one and no wrapper. Free it. */
char *describe_own_frame(const GArray *frames, const GArray *others);
