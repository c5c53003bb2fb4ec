/*
 * A quantity over time, in bounded memory. Every point is kept until there are too many; then each
 * window of time keeps its first least, its first most and its last. So the peak is always there.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

struct curve_point {
    uint64_t time, bytes;
    uint64_t serial; /* how many points were added before it */
};

/* Starts zeroed. */
struct curve {
    GArray *points; /* NULL until the first is added */
    uint64_t added;
    uint64_t width; /* of a window; 0 while every point is kept */
};

/* `limit` is at least 32. */
void curve_add(struct curve *curve, unsigned limit, uint64_t time, uint64_t bytes);
/* Thins the latest points as the rest were. Returns the index of the first highest. */
unsigned curve_finish(struct curve *curve);
void curve_clear(struct curve *curve);

static inline const struct curve_point *curve_point(const struct curve *curve, unsigned index)
{
    return &g_array_index(curve->points, struct curve_point, index);
}
