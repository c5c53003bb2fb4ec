/* The values of --analysis, which `collect` and `report` both take. */
#pragma once

#include <stddef.h>

enum analysis_kind {
    ANALYSIS_LEAKS = 1,
    ANALYSIS_INEFFICIENT = 2,
    ANALYSIS_DECOMPOSE = 4,
};

/* By bit, for base/name_set.h. */
#define ANALYSIS_NAMES ((const char *const[]){"leaks", "inefficient", "decompose", NULL})
