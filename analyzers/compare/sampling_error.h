/*
 * Tells a change from the noise of sampling small blocks. A comparison tests thousands of stacks,
 * so its margin is wider than usage_margin().
 */
#pragma once

#include "replay/replay.h"

/* In the order of the tables. */
enum stack_measure {
    STACK_ALLOCATED,
    STACK_AT_PEAK, /* each process at its own */
    STACK_LIVE,
    STACK_MEASURES,
};

/* One side's figure for a stack, or for a sum of stacks. */
struct sampled_amount {
    struct amount amount; /* with small blocks */
    uint64_t small_bytes;
    double variance;   /* at most this, of its bytes */
    uint64_t interval; /* the widest at which that side sampled this memory; 0 if it did not */
};

/* Watches `replay` from before its first record, and keeps each site's variances. Unref it. */
GArray *site_noise_start(struct replay *replay);
/* The figures of site `id`. Their `interval` is left to the caller. */
void sampled_amounts_of(const struct replay *replay, GArray *site_noise, uint32_t id,
                        struct amount at_peak, struct sampled_amount amounts[STACK_MEASURES]);
void sampled_amount_add(struct sampled_amount *sum, const struct sampled_amount *part);

/* Whether sampling may have affected either figure. */
bool change_is_estimated(const struct sampled_amount *base, const struct sampled_amount *other);
/* The most bytes by which sampling alone would set the two apart. */
uint64_t change_margin(const struct sampled_amount *base, const struct sampled_amount *other);
/* Whether they differ by more than that; or, if both are exact, at all. */
bool change_is_significant(const struct sampled_amount *base, const struct sampled_amount *other);
