/* The limits of `check`, applied to an analysis that was made with no cutoff. */
#pragma once

#include "analyzers/core/analyzer.h"

enum limit {
    LIMIT_PEAK,
    LIMIT_LIVE,
    LIMIT_STEP_LEAK,
    LIMIT_RSS,
    LIMIT_COUNT,
};

struct limits {
    bool is_set[LIMIT_COUNT];
    uint64_t bytes[LIMIT_COUNT];
    unsigned layers; /* 0 for all that were recorded */
};

/* From best to worst. */
enum limit_result {
    LIMIT_PASSED,
    LIMIT_UNJUDGED,
    LIMIT_FAILED,
};

struct limit_verdict {
    enum limit limit;
    enum limit_result result;
    char *description; /* what was measured, or why nothing could be */
    uint64_t bytes;    /* unless unjudged */
    char *place;       /* of a failure: where most was allocated; or NULL */
};

/* Returns an array of struct limit_verdict. */
GArray *limits_judge(const struct limits *limits, const struct analysis *analysis);
