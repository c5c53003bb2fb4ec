/*
 * The growth rule of `report`, `check` and `top`. It tells a leak from a cache, from start-up and
 * from noise, by the live bytes of some sites over time. trend_tracker.h gathers its input.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define TREND_MAX_TICKS 250
/* What rises at fewer ticks is never growing. */
#define TREND_MIN_RISES 4

/* Values at even ticks from 0, and then at the end, which is less than a tick later. */
typedef double tick_values[TREND_MAX_TICKS + 1];

/* What the sites of one ledger share. Its other members are points, which index tick_values. */
struct trend_context {
    unsigned end;
    double tick_seconds, seconds;
    unsigned start_up_end; /* most code has been loaded */
    /* From `quiet` on the program only cleans up, and it holds most at `top`. Or both are `end`. */
    unsigned quiet, top;
    tick_values allocated; /* by the whole ledger, so far */
    tick_values resident;  /* the process's own memory; valid if `has_resident` */
    bool has_resident;
    bool needs_resident; /* blocks can pile up in the ledger without the process growing */
};

struct trend {
    const struct trend_context *context;
    tick_values bytes;
    tick_values evicted;        /* bytes that were released after a long life, so far */
    double replaced;            /* bytes that a larger block took the place of */
    double blocks;              /* recorded, and live at the end */
    double allocations, volume; /* recorded, and their bytes */
    double sample_bytes;        /* the most that one sample stands for; 0 if most bytes are exact */
    double touched_share;
};

enum verdict {
    VERDICT_GROWING,
    VERDICT_LEVELLED_OFF,
    VERDICT_ONE_OFF,
    VERDICT_TOO_FEW_SAMPLES,
    VERDICT_NOT_RESIDENT, /* its blocks pile up, but the process does not grow with them */
    VERDICT_RELEASED,     /* it holds nothing at the end */
};

extern const char *const VERDICT_NAMES[];

struct judgement {
    enum verdict verdict;
    uint64_t bytes;       /* what it held before the final clean-up */
    bool is_cleaned;      /* the clean-up released most of that */
    bool turns_over;      /* it lets old blocks go, as a cache does */
    bool grew_until_idle; /* it levelled off only because the program stopped allocating */
    bool has_buffer;      /* it replaces a block by ever larger ones, as a list or a table does */
    /* These are 0 unless it is growing. */
    uint64_t gain, bytes_per_second;
    double seconds;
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
