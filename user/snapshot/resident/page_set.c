#include "snapshot/resident/page_set.h"

#include "base/numbers.h"

GArray *spans_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct address_span));
}

void spans_add(GArray *spans, uint64_t start, uint64_t end)
{
    struct address_span *last =
        spans->len ? &g_array_index(spans, struct address_span, spans->len - 1) : NULL;
    if (start >= end)
        return;
    if (last && last->end == start)
        last->end = end;
    else
        g_array_append_vals(spans, &(struct address_span){start, end}, 1);
}

static GArray *end_set(GArray *set)
{
    return g_array_append_vals(set, &(struct address_span){UINT64_MAX, UINT64_MAX}, 1);
}

GArray *page_set_new(const struct page_states *states, unsigned state_bits)
{
    GArray *set = spans_new();
    FOR_EACH_IN (const struct state_run, run, states->runs)
        if (state_bits & STATE_BIT(run->state))
            spans_add(set, run->start, run->end);
    return end_set(set);
}

uint64_t page_set_bytes(const GArray *set)
{
    struct page_cursor cursor = page_cursor_start(set);
    return page_cursor_count(&cursor, 0, UINT64_MAX);
}

static int compare_starts(const void *left, const void *right)
{
    const struct address_span *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

uint64_t page_set_take(GArray *set, GArray *spans)
{
    if (!spans->len)
        return 0;
    uint64_t before = page_set_bytes(set);
    g_autoptr(GArray) runs = g_array_copy(set);
    g_array_set_size(set, 0);
    g_array_sort(spans, compare_starts);
    const struct address_span *span = (const struct address_span *)end_set(spans)->data;
    FOR_EACH_IN (struct address_span, run, runs) {
        while (run->start < run->end) {
            while (span->end <= run->start)
                span++;
            spans_add(set, run->start, MIN(span->start, run->end));
            run->start = span->end;
        }
    }
    g_array_set_size(spans, 0);
    return before - page_set_bytes(end_set(set));
}
