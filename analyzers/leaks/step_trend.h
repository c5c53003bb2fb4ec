/*
 * Tells a leak from what a healthy loop holds for a while, by the bytes live at each step's end.
 * It looks for new highs as core/trend.h does, but has its own thresholds: step ends are the same
 * point in a loop, so four are enough, where the rule over time needs many more.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define STEP_TREND_SPANS 32
/* Step 1 warms up and step 2 sets the level; then come three new highs. */
#define STEP_TREND_MIN_ENDS 4

struct holding {
    uint64_t bytes, blocks;
    uint64_t released; /* blocks, so far */
};

/* Steps are put together in spans of 1 << shift, so its size does not depend on their number. */
struct step_trend {
    uint64_t highs[STEP_TREND_SPANS];
    uint32_t ends, shift;
    struct holding last;
    double sample_bytes; /* see struct site; only a sum has it */
};

/* Adds step ends, at each of which this was held, until there are `ends`. */
void step_trend_extend(struct step_trend *trend, uint32_t ends, struct holding holding);
/* `sum` is blank or has as many ends as `part`. */
void step_trend_add(struct step_trend *sum, const struct step_trend *part);

struct least_growth {
    uint64_t rate, gain;
};

/* Each returns bytes a step, or 0 if it is not growing. */
uint64_t step_trend_exact_growth(const struct step_trend *trend);
/* For blocks under the threshold. */
uint64_t step_trend_sampled_growth(const struct step_trend *trend, struct least_growth least);
/* For too few samples to judge, once the whole that they are a part of is known to grow. */
uint64_t step_trend_share_of_growth(const struct step_trend *trend);
