/*
 * The growth rule of `report`, `check` and `top`. It tells a leak from a cache and from noise, by
 * one stack's live bytes over time. trend_tracker.h gathers its input.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define TREND_MAX_TICKS 40

struct trend {
    /* Live bytes at even ticks from 0, and then at the end, which is less than a tick later. */
    double bytes[TREND_MAX_TICKS + 1];
    unsigned ticks;
    double tick_seconds, seconds;
    double blocks, samples;       /* live at the end: recorded blocks, and the samples among them */
    double allocations;           /* recorded, over the whole time */
    double old_blocks, old_bytes; /* released lately, after a life of a tick or more */
};

enum verdict {
    VERDICT_GROWING,
    VERDICT_LEVELLED_OFF,
    VERDICT_ONE_OFF,
    VERDICT_TOO_FEW_SAMPLES,
};

struct judgement {
    enum verdict verdict;
    uint64_t bytes_per_second; /* 0 unless growing */
    uint64_t bytes, gain;      /* if growing: what it reached, and how much of that it gained */
    bool turns_over;           /* it lets old blocks go, as a cache does */
};

struct judgement trend_judge(const struct trend *trend);

/* What follows is shared with the rule over steps, whose times are step numbers. */

struct level {
    double time, bytes;
};

/* The new highs in a sequence of levels. Start it as {.last = the first level}. */
struct course {
    unsigned rises;
    struct level first, before_last, last;
    double longest_wait, largest_rise; /* between two new highs */
    double last_wait, deepest_fall;
};

void course_add(struct course *course, struct level level);

/* Whether a gain is more than the chance highs of something that fluctuates. */
static inline bool course_exceeds_noise(const struct course *course, double gain)
{
    return gain > 2 * course->deepest_fall;
}

/* How long the next high may take: a leak that comes in bursts may be between two of them. */
static inline double course_allowed_wait(const struct course *course)
{
    return 1.5 * course->longest_wait;
}

/* How far a sum can drift only because `replaced` blocks of this size gave way to others. */
double chance_drift(double block_size, double replaced);
