#include "output/export/curve.h"

#include <stdbool.h>

#include "base/units.h"

GArray *curve_points(const struct curve *curve, unsigned *peak)
{
    GArray *points = g_array_new(FALSE, FALSE, sizeof(struct series_point));
    uint64_t highest = 0;
    *peak = 0;
    for (unsigned i = 0; i < series_length(&curve->series); i++) {
        const struct series_window *window = series_window(&curve->series, i);
        bool rises = window->least.tag < window->most.tag;
        struct series_point kept[] = {rises ? window->least : window->most,
                                      rises ? window->most : window->least, window->last};
        for (unsigned k = 0; k < G_N_ELEMENTS(kept); k++) {
            if (k && kept[k].tag == kept[k - 1].tag)
                continue;
            *peak = kept[k].bytes > highest ? points->len : *peak;
            highest = MAX(highest, kept[k].bytes);
            g_array_append_val(points, kept[k]);
        }
    }
    return points;
}

void curve_add(struct curve *curve, unsigned limit, uint64_t time, uint64_t bytes)
{
    series_append(&curve->series, (struct series_point){time, bytes, curve->added++});
    if (++curve->count < limit)
        return;
    /* Half must go, or the next few points would bring on another round. */
    for (uint64_t width = curve->series.width ?: NS_PER_US; curve->count > limit / 2; width *= 2) {
        series_widen(&curve->series, width);
        g_autoptr(GArray) points = curve_points(curve, &(unsigned){0});
        curve->count = points->len;
    }
}

void curve_clear(struct curve *curve)
{
    series_clear(&curve->series);
    *curve = (struct curve){0};
}
