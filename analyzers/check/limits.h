/* The limits of `check`, applied to an analysis that was made with no cutoff. */
#pragma once

#include "analyzers/check/measure.h"

#define MAX_BLAMED_LINES 3

struct limits {
    bool is_set[LIMIT_COUNT];
    uint64_t bytes[LIMIT_COUNT];
    unsigned layers;     /* 0 for all that were recorded */
    bool is_per_process; /* else the peak and what is live are summed over processes */
    struct process_choice processes;
};

/* From best to worst. */
enum limit_result {
    LIMIT_PASSED,
    LIMIT_UNJUDGED,
    LIMIT_FAILED,
};

struct blamed_line {
    const struct source_line *line;
    uint64_t bytes;
};

struct limit_verdict {
    enum limit limit;
    enum limit_result result;
    const char *obstacle; /* why nothing could be measured; if NULL, the rest is set */
    const char *memory;   /* the layer and device; NULL for RSS */
    uint32_t image;       /* 0 for the sum over processes */
    struct measure measure;
    enum doubt doubt;                           /* if unjudged */
    struct blamed_line lines[MAX_BLAMED_LINES]; /* unless passed: the largest first */
    uint32_t more_failed;                       /* processes that get no verdict of their own */
};

struct checker {
    const struct limits *limits;
    struct measures measures;
    GArray *verdicts; /* struct limit_verdict */
};

#define VERDICT_AT(verdicts, index) (&g_array_index(verdicts, struct limit_verdict, index))

/* Call it before the first record is fed. The checker lasts as long as the analysis. */
struct checker *limits_start(const struct limits *limits, struct analysis *analysis);
/* After the analysis has finished. A crash leaves the result unjudged, unless a limit failed. */
enum limit_result limits_judge(struct checker *checker);
