/*
 * The points of an exported curve. Every point is kept until there are too many; from then on, only
 * those that a series keeps.
 */
#pragma once

#include "analyzers/core/series.h"

/* Starts zeroed. */
struct curve {
    struct series series;
    uint64_t added;
    unsigned count; /* the points left by the last thinning, and those added since */
};

/* `limit` is at least 32. */
void curve_add(struct curve *curve, unsigned limit, uint64_t time, uint64_t bytes);
/*
 * Of struct series_point, each tagged with how many were added before it. Sets `peak` to the index
 * of the first highest. Unref it.
 */
GArray *curve_points(const struct curve *curve, unsigned *peak);
void curve_clear(struct curve *curve);
