#include "binary/intervals.h"

#include <glib.h>

#include "base/numbers.h"

#define NONE UINT32_MAX

struct interval {
    uint64_t start, end;
    uint32_t value;
    uint32_t outer; /* the nearest earlier one that ends later */
};

struct intervals {
    GArray *all;
    bool is_sorted;
};

struct intervals *intervals_new(void)
{
    struct intervals *intervals = g_new0(struct intervals, 1);
    intervals->all = g_array_new(false, false, sizeof(struct interval));
    return intervals;
}

void intervals_free(struct intervals *intervals)
{
    if (intervals)
        g_array_unref(intervals->all);
    g_free(intervals);
}

void intervals_add(struct intervals *intervals, uint64_t start, uint64_t end, uint32_t value)
{
    struct interval interval = {start, end, value, NONE};
    if (start < end)
        g_array_append_val(intervals->all, interval);
    intervals->is_sorted = false;
}

static int compare_outer_first(const void *left, const void *right)
{
    const struct interval *a = left, *b = right;
    return COMPARE(a->start, b->start) ?: COMPARE(b->end, a->end) ?: COMPARE(a->value, b->value);
}

static struct interval *interval_at(const struct intervals *intervals, uint32_t index)
{
    return &g_array_index(intervals->all, struct interval, index);
}

/* The last of the first `count` that ends after `address`. */
static uint32_t last_reaching(const struct intervals *intervals, uint32_t count, uint64_t address)
{
    uint32_t index = count ? count - 1 : NONE;
    while (index != NONE && interval_at(intervals, index)->end <= address)
        index = interval_at(intervals, index)->outer;
    return index;
}

static void sort(struct intervals *intervals)
{
    uint32_t in_order = 1;
    while (in_order < intervals->all->len &&
           compare_outer_first(interval_at(intervals, in_order - 1),
                               interval_at(intervals, in_order)) <= 0)
        in_order++;
    if (in_order < intervals->all->len)
        g_array_sort(intervals->all, compare_outer_first);
    for (uint32_t i = 0; i < intervals->all->len; i++)
        interval_at(intervals, i)->outer =
            last_reaching(intervals, i, interval_at(intervals, i)->end);
    intervals->is_sorted = true;
}

bool intervals_find(struct intervals *intervals, uint64_t address, uint32_t *value)
{
    if (!intervals->is_sorted)
        sort(intervals);
    uint32_t started = 0;
    for (uint32_t unknown = intervals->all->len; unknown;) {
        uint32_t half = unknown / 2;
        bool has_started = interval_at(intervals, started + half)->start <= address;
        started += has_started ? half + 1 : 0;
        unknown = has_started ? unknown - half - 1 : half;
    }
    uint32_t index = last_reaching(intervals, started, address);
    if (index != NONE)
        *value = interval_at(intervals, index)->value;
    return index != NONE;
}
