/* Where malloc's memory can lie. */
#include "snapshot/glibc/walk.h"

uint64_t mapped_end(const struct address_space *space, uint64_t start, uint64_t limit)
{
    uint64_t end = start;
    for (const struct region *region; end < limit && (region = region_at(space->regions, end));)
        end = region->end;
    return MIN(end, limit);
}

static void add_span(GArray *spans, uint64_t start, uint64_t end)
{
    struct address_span span = {MIN_PAGE_CEILING(start), MIN_PAGE_FLOOR(end)};
    struct address_span *last =
        spans->len ? &g_array_index(spans, struct address_span, spans->len - 1) : NULL;
    if (span.start >= span.end)
        return;
    if (last && last->end == span.start)
        last->end = span.end;
    else
        g_array_append_val(spans, span);
}

GArray *unclaimed_memory(const struct walk *walk)
{
    GArray *spans = g_array_new(FALSE, FALSE, sizeof(struct address_span));
    const GArray *areas = walk->heap->areas;
    guint next = 0;
    FOR_EACH_IN (const struct region, region, walk->space->regions) {
        if (!region->accessible || region->shared ||
            (region->inode && !g_str_has_prefix(region->path, "/anon_hugepage")) ||
            g_str_has_prefix(region->path, "[v") || !is_user_address(region->start))
            continue;
        uint64_t start = region->start;
        for (; next < areas->len; next++) {
            const struct heap_area *area = &g_array_index(areas, struct heap_area, next);
            if (area->start >= region->end)
                break;
            add_span(spans, start, area->start);
            start = MAX(start, area->end);
            if (area->end > region->end)
                break;
        }
        add_span(spans, start, region->end);
    }
    return spans;
}
