/* The values of --analysis, which `collect` and `report` both take. */
#pragma once

#include "base/error.h"

enum analysis_kind {
    ANALYSIS_LEAKS = 1,
    ANALYSIS_INEFFICIENT = 2,
    ANALYSIS_DECOMPOSE = 4,
};

const char *analysis_name(enum analysis_kind kind);
/* A comma-separated list to a mask of enum analysis_kind. */
bool analyses_parse(const char *text, unsigned *mask, GError **error);
