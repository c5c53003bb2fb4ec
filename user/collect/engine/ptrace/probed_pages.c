#include "collect/engine/ptrace/probed_pages.h"

#include "collect/engine/ptrace/veneers.h"
#include "collect/probes/sites.h"

static int compare_spans(const void *a, const void *b)
{
    uint64_t first = ((const struct address_span *)a)->start,
             second = ((const struct address_span *)b)->start;
    return (first > second) - (first < second);
}

void probed_pages_publish(struct control_state *control, const struct tracee *tracee)
{
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(struct address_span));
    for (guint i = 0; i < tracee->code->len; i++) {
        const struct code_range *range = &g_array_index(tracee->code, struct code_range, i);
        struct address_span room = range->module && range->module->sites->len
                                       ? veneers_room(range)
                                       : (struct address_span){0};
        struct address_span last_page = {PAGE_FLOOR(room.start), range->end};
        if (room.start < room.end)
            g_array_append_val(spans, last_page);
        for (guint j = 0; range->module && j < range->module->sites->len; j++) {
            const struct probe_site *site =
                &g_array_index(range->module->sites, struct probe_site, j);
            uint64_t start = site->address + range->bias;
            struct address_span span = {PAGE_FLOOR(start), PAGE_CEILING(start + site->size + 1)};
            if (code_range_holds(range, site->address))
                g_array_append_val(spans, span);
        }
    }
    g_array_sort(spans, compare_spans);
    uint32_t count = 0;
    for (guint i = 0; i < spans->len; i++) {
        struct address_span span = g_array_index(spans, struct address_span, i);
        if (count && span.start <= control->kept[count - 1].end)
            control->kept[count - 1].end = MAX(control->kept[count - 1].end, span.end);
        else if (count < MAX_KEPT_SPANS)
            control->kept[count++] = span;
    }
    __atomic_store_n(&control->kept_count, count, __ATOMIC_RELEASE);
}
