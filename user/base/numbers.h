/* Ordering and hashing of whole numbers. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <stdlib.h>

#include "common/hash.h"

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* The size of a change, which is given in two's complement. */
static inline uint64_t magnitude(uint64_t change)
{
    return MIN(change, -change);
}

/* By how much `bytes` is above `base`; or 0. */
static inline uint64_t excess(uint64_t bytes, uint64_t base)
{
    return bytes > base ? bytes - base : 0;
}

/* To a multiple of `unit`, which is a power of two. */
static inline uint64_t align_down(uint64_t value, uint64_t unit)
{
    return value & -unit;
}

static inline uint64_t align_up(uint64_t value, uint64_t unit)
{
    return align_down(value + unit - 1, unit);
}

static inline uint64_t round_bytes(double bytes)
{
    return (uint64_t)CLAMP(bytes + 0.5, 0, 1e18);
}

static inline int compare_int64(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

/* Sorts the values. */
static inline int64_t median_of(int64_t *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_int64);
    return values[count / 2];
}
