/*
 * A series of numbers that are mostly 0, in two neighbouring columns: how many zeros come before
 * each other value, and those values. It starts afresh in each chunk; zeros at the end are implied.
 */
#pragma once

#include "session/bytes.h"

static inline void sparse_put(uint64_t *zeros, struct buffer columns[2], uint64_t value)
{
    if (!value) {
        ++*zeros;
        return;
    }
    put_number(&columns[0], *zeros);
    put_number(&columns[1], value);
    *zeros = 0;
}

/* The zeros before the next value. */
static inline uint64_t sparse_gap(struct cursor columns[2])
{
    return cursor_left(&columns[0]) ? cursor_uleb128(&columns[0]) : UINT64_MAX;
}

/* `*zeros` starts as sparse_gap(). */
static inline uint64_t sparse_take(uint64_t *zeros, struct cursor columns[2], bool *failed)
{
    if (*zeros) {
        --*zeros;
        return 0;
    }
    uint64_t value = cursor_uleb128(&columns[1]);
    *zeros = sparse_gap(columns);
    *failed |= columns[0].failed || columns[1].failed;
    return value;
}
