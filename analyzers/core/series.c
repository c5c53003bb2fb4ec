#include "analyzers/core/series.h"

uint64_t series_width(struct series_limits limits, uint64_t time)
{
    uint64_t width = limits.first_width;
    while (time / width >= limits.max_windows)
        width *= 2;
    return width;
}

static uint64_t window_end(uint64_t start, uint64_t width)
{
    return start + MIN(width, UINT64_MAX - start);
}

void series_widen(struct series *series, uint64_t width)
{
    if (width <= series->width)
        return;
    series->width = width;
    unsigned kept = 0;
    for (unsigned i = 0; i < series_length(series); i++) {
        struct series_window window = *series_window(series, i);
        window.start -= window.start % width;
        if (kept && series_window(series, kept - 1)->start == window.start) {
            series_window_add(series_window(series, kept - 1), window.least);
            series_window_add(series_window(series, kept - 1), window.most);
            series_window_add(series_window(series, kept - 1), window.last);
        } else {
            *series_window(series, kept++) = window;
        }
        series->end = window_end(window.start, width);
    }
    if (kept) {
        g_array_set_size(series->windows, kept);
        series->current = series_window(series, kept - 1);
    }
}

void series_append(struct series *series, struct series_point point)
{
    if (!series->windows)
        series->windows = g_array_new(FALSE, FALSE, sizeof(struct series_window));
    if (point.time < series->end) {
        series_window_add(series->current, point);
        return;
    }
    uint64_t start = series->width ? point.time - point.time % series->width : point.time;
    g_array_append_vals(series->windows, &(struct series_window){start, point, point, point}, 1);
    series->current = series_window(series, series->windows->len - 1);
    series->end = series->width ? window_end(start, series->width) : 0;
}

void series_clear(struct series *series)
{
    g_clear_pointer(&series->windows, g_array_unref);
    *series = (struct series){0};
}

GArray *series_slots_new(void)
{
    GArray *slots = g_array_new(FALSE, TRUE, sizeof(struct series));
    g_array_set_clear_func(slots, (GDestroyNotify)series_clear);
    return slots;
}

struct series_range series_range(const struct series *series, unsigned index)
{
    const struct series_window *window = series_window(series, index);
    uint64_t before = index ? series_window(series, index - 1)->last.bytes : 0;
    return (struct series_range){MIN(before, window->least.bytes), MAX(before, window->most.bytes)};
}
