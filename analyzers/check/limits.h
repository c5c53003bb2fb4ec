/* The limits of `check`, held against a report that was made with no cutoff. */
#pragma once

#include "base/table.h"
#include "replay/replay.h"

enum gate {
    GATE_PEAK,
    GATE_LIVE,
    GATE_STEP_LEAK,
    GATE_RSS,
    GATE_COUNT,
};

struct gates {
    bool is_set[GATE_COUNT];
    uint64_t limits[GATE_COUNT];
    unsigned layers; /* 0 for all that were recorded */
};

/* From best to worst. */
enum gate_result {
    GATE_PASSED,
    GATE_UNJUDGED,
    GATE_FAILED,
};

struct gate_verdict {
    enum gate gate;
    enum gate_result result;
    char *subject;  /* what was measured, or why nothing could be */
    uint64_t bytes; /* unless unjudged */
    char *place;    /* of a failure: where most was allocated; or NULL */
};

/* Returns an array of struct gate_verdict. */
GArray *gates_judge(const struct gates *gates, const struct replay *replay,
                    const GPtrArray *tables);
