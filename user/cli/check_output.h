/* What `check` prints. */
#pragma once

#include <stdio.h>

#include "analyzers/check/limits.h"

extern const char *const LIMIT_NAMES[LIMIT_COUNT];
extern const char *const RESULT_WORDS[];

/* One line, with its control characters spelt out. */
G_GNUC_PRINTF(2, 3) void check_print(FILE *out, const char *format, ...);
/* The verdicts, the crashes, and the processes that were left out. */
void check_print_results(FILE *out, const struct checker *checker);
