#include "output/export/curve.h"

#include "base/units.h"

static void thin(struct curve *curve)
{
    struct curve_point *points = &g_array_index(curve->points, struct curve_point, 0);
    unsigned kept = 0;
    for (unsigned first = 0, end; first < curve->points->len; first = end) {
        uint64_t start = points[first].time - points[first].time % curve->width;
        unsigned least = first, most = first;
        for (end = first + 1; end < curve->points->len && points[end].time - start < curve->width;
             end++) {
            least = points[end].bytes < points[least].bytes ? end : least;
            most = points[end].bytes > points[most].bytes ? end : most;
        }
        unsigned earlier = MIN(least, most), later = MAX(least, most);
        points[kept++] = points[earlier];
        if (later != earlier)
            points[kept++] = points[later];
        if (end - 1 != later)
            points[kept++] = points[end - 1];
    }
    g_array_set_size(curve->points, kept);
}

void curve_add(struct curve *curve, unsigned limit, uint64_t time, uint64_t bytes)
{
    if (!curve->points)
        curve->points = g_array_new(FALSE, FALSE, sizeof(struct curve_point));
    g_array_append_vals(curve->points, &(struct curve_point){time, bytes, curve->added++}, 1);
    if (curve->points->len < limit)
        return;
    curve->width = curve->width ?: NS_PER_US;
    /* Half must go, or the next few points would bring on another round. */
    for (thin(curve); curve->points->len > limit / 2; thin(curve))
        curve->width *= 2;
}

unsigned curve_finish(struct curve *curve)
{
    if (curve->width)
        thin(curve);
    unsigned peak = 0;
    for (unsigned i = 1; i < curve->points->len; i++)
        peak = curve_point(curve, i)->bytes > curve_point(curve, peak)->bytes ? i : peak;
    return peak;
}

void curve_clear(struct curve *curve)
{
    g_clear_pointer(&curve->points, g_array_unref);
}
