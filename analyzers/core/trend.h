/* Tells a leak from a cache and from noise, by one stack's live bytes over time. */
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
};

struct judgement {
    enum verdict verdict;
    double bytes_per_second; /* 0 unless growing */
    bool turns_over;         /* it lets old blocks go, as a cache does */
};

struct judgement trend_judge(const struct trend *trend);
