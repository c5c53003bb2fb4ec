#include "analyzers/device/peak_savings.h"

#include "analyzers/core/analyzer.h"
#include "base/address_map.h"

struct level {
    uint64_t tick, bytes;
};

struct stretch {
    uint64_t cause, from, to, bytes;
};

struct peak_savings {
    GArray *levels, *stretches;
    size_t limit;
    uint64_t floor;
};

#define LEVEL(savings, i) g_array_index((savings)->levels, struct level, i)
#define STRETCH(savings, i) g_array_index((savings)->stretches, struct stretch, i)

struct peak_savings *peak_savings_new(size_t limit)
{
    struct peak_savings *savings = g_new(struct peak_savings, 1);
    *savings = (struct peak_savings){SLOTS_NEW(struct level), SLOTS_NEW(struct stretch), limit, 0};
    return savings;
}

void peak_savings_free(struct peak_savings *savings)
{
    g_array_unref(savings->levels);
    g_array_unref(savings->stretches);
    g_free(savings);
}

void peak_savings_add_level(struct peak_savings *savings, uint64_t tick, uint64_t bytes)
{
    if (bytes > savings->floor)
        g_array_append_vals(savings->levels, &(struct level){tick, bytes}, 1);
}

void peak_savings_add_stretch(struct peak_savings *savings, uint64_t cause, uint64_t from,
                              uint64_t to, uint64_t bytes)
{
    if (from < to)
        g_array_append_vals(savings->stretches, &(struct stretch){cause, from, to, bytes}, 1);
}

size_t peak_savings_entries(const struct peak_savings *savings)
{
    return (size_t)savings->levels->len + savings->stretches->len;
}

uint64_t peak_savings_floor(const struct peak_savings *savings)
{
    return savings->floor;
}

static guint levels_before(const struct peak_savings *savings, uint64_t tick)
{
    guint low = 0, high = savings->levels->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (LEVEL(savings, middle).tick < tick)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static int compare_stretches(const void *left, const void *right)
{
    const struct stretch *a = left, *b = right;
    return COMPARE(a->cause, b->cause) ?: COMPARE(a->from, b->from) ?: COMPARE(a->to, b->to);
}

/* Drops the levels up to the floor, then the stretches that cover none; joins those now alike. */
static void sweep(struct peak_savings *savings)
{
    guint kept = 0;
    for (guint i = 0; i < savings->levels->len; i++)
        if (LEVEL(savings, i).bytes > savings->floor)
            LEVEL(savings, kept++) = LEVEL(savings, i);
    g_array_set_size(savings->levels, kept);

    kept = 0;
    for (guint i = 0; i < savings->stretches->len; i++) {
        struct stretch old = STRETCH(savings, i);
        guint first = levels_before(savings, old.from), end = levels_before(savings, old.to);
        if (first < end)
            STRETCH(savings, kept++) = (struct stretch){
                old.cause, LEVEL(savings, first).tick, LEVEL(savings, end - 1).tick + 1, old.bytes};
    }
    g_array_sort(g_array_set_size(savings->stretches, kept), compare_stretches);

    kept = 0;
    for (guint i = 0; i < savings->stretches->len; i++) {
        if (kept && !compare_stretches(&STRETCH(savings, kept - 1), &STRETCH(savings, i)))
            STRETCH(savings, kept - 1).bytes += STRETCH(savings, i).bytes;
        else
            STRETCH(savings, kept++) = STRETCH(savings, i);
    }
    g_array_set_size(savings->stretches, kept);
}

static uint64_t scramble(uint64_t number)
{
    for (int round = 0; round < 3; round++)
        number = (number ^ number >> 29) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    return number | 1;
}

/*
 * Levels are alike when each cause takes the same bytes off them, and no bound lies between them.
 * A 64-bit sum of scrambled terms stands for both.
 */
static void empty_all_but_highest_alike(struct peak_savings *savings, const GArray *bounds)
{
    g_autofree uint64_t *changes = g_new0(uint64_t, savings->levels->len + 1);
    for (guint i = 0; i < savings->stretches->len; i++) {
        const struct stretch *stretch = &STRETCH(savings, i);
        uint64_t term = scramble(stretch->cause) * stretch->bytes;
        changes[levels_before(savings, stretch->from)] += term;
        changes[levels_before(savings, stretch->to)] -= term;
    }
    for (guint i = 0; i < bounds->len; i++)
        changes[levels_before(savings, g_array_index(bounds, uint64_t, i))] += scramble(UINT64_MAX);

    OWNED(address_map) *highest = address_map_new(sizeof(struct level *));
    uint64_t likeness = 0;
    for (guint i = 0; i < savings->levels->len; i++) {
        bool added;
        likeness += changes[i];
        struct level *level = &LEVEL(savings, i);
        struct level **best = address_map_insert(highest, likeness, &added);
        if (added) {
            *best = level;
        } else if (level->bytes > (*best)->bytes) {
            (*best)->bytes = 0;
            *best = level;
        } else {
            level->bytes = 0;
        }
    }
}

static uint64_t median_level(const struct peak_savings *savings)
{
    g_autoptr(GArray) sorted = SLOTS_NEW(uint64_t);
    for (guint i = 0; i < savings->levels->len; i++)
        g_array_append_val(sorted, LEVEL(savings, i).bytes);
    g_array_sort(sorted, compare_numbers);
    return g_array_index(sorted, uint64_t, (sorted->len - 1) / 2);
}

void peak_savings_compact(struct peak_savings *savings, const GArray *bounds)
{
    empty_all_but_highest_alike(savings, bounds);
    sweep(savings);
    while (peak_savings_entries(savings) > savings->limit) {
        savings->floor = median_level(savings);
        sweep(savings);
    }
}

/* A tree of maxima: the levels are its latter half, and node n has the children 2n and 2n + 1. */
static uint64_t *maxima_new(const struct peak_savings *savings)
{
    size_t count = savings->levels->len;
    uint64_t *nodes = g_new0(uint64_t, 2 * count + 1);
    for (size_t n = 2 * count; n-- > 1;)
        nodes[n] =
            n >= count ? LEVEL(savings, n - count).bytes : MAX(nodes[2 * n], nodes[2 * n + 1]);
    return nodes;
}

static uint64_t highest_between(const uint64_t *nodes, size_t count, size_t first, size_t end)
{
    uint64_t highest = 0;
    for (first += count, end += count; first < end; first = (first + 1) / 2, end /= 2)
        highest = MAX(highest, MAX(nodes[first], nodes[end - 1]));
    return highest;
}

/* From the level at `index` on, a group's fix takes `change` more bytes off, modulo 2^64. */
struct edge {
    uint64_t group, index, change;
};

static int compare_edges(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    return COMPARE(a->group, b->group) ?: COMPARE(a->index, b->index);
}

GArray *peak_savings_predict(const struct peak_savings *savings, cause_grouper *group_of,
                             void *context)
{
    g_autoptr(GArray) edges = SLOTS_NEW(struct edge);
    for (guint i = 0; i < savings->stretches->len; i++) {
        const struct stretch *stretch = &STRETCH(savings, i);
        uint64_t group = group_of(context, stretch->cause);
        struct edge pair[] = {{group, levels_before(savings, stretch->from), stretch->bytes},
                              {group, levels_before(savings, stretch->to), -stretch->bytes}};
        g_array_append_vals(edges, pair, 2);
    }
    g_array_sort(edges, compare_edges);

    size_t count = savings->levels->len;
    g_autofree uint64_t *maxima = maxima_new(savings);
    GArray *peaks = SLOTS_NEW(struct group_peak);
    for (guint i = 0; i < edges->len;) {
        struct group_peak peak = {g_array_index(edges, struct edge, i).group, savings->floor};
        uint64_t index = 0, absent = 0;
        for (; i < edges->len && g_array_index(edges, struct edge, i).group == peak.group; i++) {
            const struct edge *edge = &g_array_index(edges, struct edge, i);
            uint64_t highest = highest_between(maxima, count, index, edge->index);
            peak.bytes = MAX(peak.bytes, highest - MIN(highest, absent));
            index = edge->index;
            absent += edge->change;
        }
        peak.bytes = MAX(peak.bytes, highest_between(maxima, count, index, count));
        g_array_append_val(peaks, peak);
    }
    return peaks;
}
