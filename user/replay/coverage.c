#include "replay/coverage.h"

#include "base/address_map.h"
#include "base/range_map.h"

struct coverage {
    struct address_map *objects; /* to a range_map of how many mappings hold each range */
};

struct coverage *coverage_new(void)
{
    struct coverage *coverage = g_new(struct coverage, 1);
    coverage->objects = address_map_new(sizeof(struct range_map *));
    return coverage;
}

void coverage_free(struct coverage *coverage)
{
    size_t position = 0;
    uint64_t object;
    for (struct range_map **ranges;
         (ranges = address_map_next(coverage->objects, &position, &object));)
        range_map_free(*ranges);
    address_map_free(coverage->objects);
    g_free(coverage);
}

/* Returns the bytes whose holders went from or to none. */
static uint64_t adjust_ranges(struct range_map *ranges, uint64_t start, uint64_t end, int step)
{
    uint64_t crossed = 0;
    while (start < end) {
        const struct range *next = range_map_next(ranges, start);
        bool inside = next && next->start <= start;
        uint64_t boundary = !next ? end : inside ? next->end : next->start;
        uint64_t stop = MIN(end, boundary);
        int64_t before = inside ? *(int64_t *)next->value : 0, after = before + step;
        range_map_cut(ranges, start, stop, NULL, NULL);
        if (after > 0)
            *(int64_t *)range_map_add(ranges, start, stop) = after;
        if (!before || !after)
            crossed += stop - start;
        start = stop;
    }
    return crossed;
}

uint64_t coverage_adjust(struct coverage *coverage, uint64_t object, uint64_t offset, uint64_t size,
                         int step)
{
    bool added;
    struct range_map **ranges = address_map_insert(coverage->objects, object, &added);
    if (added)
        *ranges = range_map_new(sizeof(int64_t));
    uint64_t crossed = adjust_ranges(*ranges, offset, offset + size, step);
    if (!range_map_count(*ranges)) {
        range_map_free(*ranges);
        address_map_take(coverage->objects, object, NULL);
    }
    return crossed;
}
