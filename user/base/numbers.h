/* Ordering and hashing of whole numbers. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* The size of a change, which is given in two's complement. */
static inline uint64_t magnitude(uint64_t change)
{
    return MIN(change, -change);
}

static inline uint64_t hash_more(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}
