/*
 * A set of resident bytes. Each kind of memory takes its own out of one set, so that no byte is
 * counted twice or left out.
 */
#pragma once

#include "snapshot/model/address_space.h"

#define STATE_BIT(state) (1U << (state))

/* struct address_span, in rising order, and then an empty one at UINT64_MAX. */
GArray *page_set_new(const struct page_states *states, unsigned state_bits);
uint64_t page_set_bytes(const GArray *set);

GArray *spans_new(void);
void spans_add(GArray *spans, uint64_t start, uint64_t end);
/* Removes `spans`, which may overlap, and empties that array. Returns the bytes removed. */
uint64_t page_set_take(GArray *set, GArray *spans);

/* Counts a set's bytes in ranges whose starts never fall. It lasts until the set changes. */
struct page_cursor {
    const struct address_span *run;
};

static inline struct page_cursor page_cursor_start(const GArray *set)
{
    return (struct page_cursor){(const struct address_span *)set->data};
}

static inline uint64_t page_cursor_count(struct page_cursor *cursor, uint64_t start, uint64_t end)
{
    if (start >= end)
        return 0;
    while (cursor->run->end <= start)
        cursor->run++;
    uint64_t bytes = 0;
    for (const struct address_span *run = cursor->run; run->start < end; run++)
        bytes += MIN(run->end, end) - MAX(run->start, start);
    return bytes;
}
