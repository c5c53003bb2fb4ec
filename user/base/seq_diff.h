/* Lines up two sequences as a diff does, in time and memory that grow only with their length. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Items of one name can be paired. They are equal if their values are too. */
struct diff_item {
    uint32_t name;
    int64_t value;
};

struct diff_sequence {
    const struct diff_item *items;
    int32_t length; /* under 2^30 */
};

#define NO_PARTNER (-1)

/* Told, in order, of each pair that is not equal and each item that has no partner. */
typedef void difference_handler(void *state, int32_t left, int32_t right);

enum diff_quality {
    DIFF_BEST,      /* none has fewer differences */
    DIFF_PIECEWISE, /* too many differences for one search, so each stretch had its own */
    DIFF_GAVE_UP,   /* and in some stretch, most items found no partner within reach */
};

enum diff_quality seq_diff(struct diff_sequence left, struct diff_sequence right,
                           difference_handler *handle, void *state);
