/*
 * Bytes over time, in bounded memory. The end is not known in advance, so windows start narrow and
 * are merged in pairs when there are too many. A window keeps its first lowest point, its first
 * highest and its last, so the peak is never lost. Windows without a point take no space.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

struct series_point {
    uint64_t time; /* in any unit; never less than the point's before */
    uint64_t bytes;
    uint64_t tag; /* the caller's own */
};

struct series_window {
    uint64_t start;
    struct series_point least, most, last;
};

/* Starts zeroed. */
struct series {
    GArray *windows;               /* NULL until the first point */
    uint64_t width;                /* while it is 0, each point has a window of its own */
    uint64_t end;                  /* of the last window */
    struct series_window *current; /* that window: saves two dependent loads for each event */
};

/* Windows are at least `first_width` wide, and the first `max_windows` of them cover all points. */
struct series_limits {
    uint64_t first_width;
    unsigned max_windows;
};

/* The width of the windows once there is a point at `time`. */
uint64_t series_width(struct series_limits limits, uint64_t time);
/* Merges the windows into ones of `width`, a multiple of their own. */
void series_widen(struct series *series, uint64_t width);
/* Adds a point and keeps the width, for a caller with its own rule for when to widen. */
void series_append(struct series *series, struct series_point point);
void series_clear(struct series *series);

/* An array for SLOT(), which clears each series in it when it is freed. */
GArray *series_slots_new(void);

static inline unsigned series_length(const struct series *series)
{
    return series->windows ? series->windows->len : 0;
}

static inline struct series_window *series_window(const struct series *series, unsigned index)
{
    return &g_array_index(series->windows, struct series_window, index);
}

/* Built from its fields: a whole copy goes through the stack, and stalls on the stores there. */
#define SERIES_POINT_COPY(point) ((struct series_point){(point).time, (point).bytes, (point).tag})

static inline void series_window_add(struct series_window *window, struct series_point point)
{
    if (point.bytes < window->least.bytes)
        window->least = SERIES_POINT_COPY(point);
    if (point.bytes > window->most.bytes)
        window->most = SERIES_POINT_COPY(point);
    window->last = SERIES_POINT_COPY(point);
}

/* Inline, as it runs for every allocation and release. */
static inline void series_add(struct series *series, struct series_limits limits,
                              struct series_point point)
{
    if (point.time < series->end) {
        series_window_add(series->current, SERIES_POINT_COPY(point));
        return;
    }
    series_widen(series, series_width(limits, point.time));
    series_append(series, SERIES_POINT_COPY(point));
}

/* Adds points that all lie in the last window, for a caller that needs only their bytes. */
static inline void series_add_range(struct series *series, uint64_t last, uint64_t below,
                                    uint64_t above)
{
    struct series_window *window = series->current;
    window->least.bytes = MIN(window->least.bytes, last - below);
    window->most.bytes = MAX(window->most.bytes, last + above);
    window->last.bytes = last;
}

struct series_range {
    uint64_t least, most;
};

/* The range of a level in a window, counting the value that it enters with: at first, 0. */
struct series_range series_range(const struct series *series, unsigned index);
