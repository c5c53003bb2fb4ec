/* Ordering and hashing of whole numbers. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <stdlib.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* The size of a change, which is given in two's complement. */
static inline uint64_t magnitude(uint64_t change)
{
    return MIN(change, -change);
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

static inline uint64_t hash_more(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}
