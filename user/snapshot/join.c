#include "snapshot/join.h"

#include "base/numbers.h"

static int compare_recorded(const void *left, const void *right)
{
    const struct recorded_block *a = left, *b = right;
    return COMPARE(a->address, b->address) ?: COMPARE(a->layer, b->layer);
}

/* Whether one of the first `count` elements, which are sorted, overlaps [start, end). */
#define DEFINE_OVERLAP(name, type, start_of, end_of)                                 \
    static bool name(const GArray *array, guint count, uint64_t start, uint64_t end) \
    {                                                                                \
        guint low = 0, high = count;                                                 \
        while (low < high) {                                                         \
            guint middle = low + (high - low) / 2;                                   \
            const type *each = &g_array_index(array, type, middle);                  \
            if ((end_of) <= start)                                                   \
                low = middle + 1;                                                    \
            else if ((start_of) >= end)                                              \
                high = middle;                                                       \
            else                                                                     \
                return true;                                                         \
        }                                                                            \
        return false;                                                                \
    }

DEFINE_OVERLAP(overlaps_block, struct heap_block, each->address, each->address + each->size)
DEFINE_OVERLAP(overlaps_area, struct heap_area, each->start, each->end)

void join_heap_blocks(struct heap *heap, struct recorded_blocks *recorded)
{
    g_array_sort(recorded->all, compare_recorded);
    heap_sort(heap);
    guint walked = heap->blocks->len, areas = heap->areas->len;
    FOR_EACH_IN (const struct recorded_block, each, recorded->all) {
        uint64_t end = each->address + MAX(each->size, 1);
        if (each->backs_heap && recorded->has_every_block && heap->unwalked_allocator &&
            !overlaps_area(heap->areas, areas, each->address, end))
            heap_add_area(heap,
                          &(struct heap_area){each->address, end, ORIGIN_RECORDED, .arena = 1});
        if (each->layer == LAYER_HEAP && end <= POINTER_MASK &&
            !overlaps_area(heap->areas, areas, each->address, end) &&
            !overlaps_block(heap->blocks, walked, each->address, end))
            heap_add_block(heap, each->address, each->size, ORIGIN_RECORDED);
    }
    heap_sort(heap);

    struct heap_block *block = (struct heap_block *)heap->blocks->data;
    for (guint i = 0, next = 0; i < recorded->all->len; i++) {
        const struct recorded_block *each = &g_array_index(recorded->all, struct recorded_block, i);
        while (next < heap->blocks->len && block[next].address < each->address)
            next++;
        if (each->layer == LAYER_HEAP && next < heap->blocks->len &&
            block[next].address == each->address &&
            (uint64_t)block[next].size - each->size <= MAX_BLOCK_SLACK)
            block[next].slack = block[next].size - each->size;
    }
}

static int compare_spans(const void *left, const void *right)
{
    const struct heap_area *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

/* Modules' data and threads' stacks are mappings too, but nobody holds them. */
static GArray *named_roots(const GArray *roots)
{
    GArray *spans = g_array_new(FALSE, FALSE, sizeof(struct heap_area));
    FOR_EACH_IN (const struct root, root, roots)
        if (!root->words && root->kind != ROOT_MAPPING)
            g_array_append_vals(spans, &(struct heap_area){.start = root->start, .end = root->end},
                                1);
    g_array_sort(spans, compare_spans);
    return spans;
}

void join_other_blocks(struct heap *heap, const struct recorded_blocks *recorded,
                       const GArray *roots)
{
    g_autoptr(GArray) named = named_roots(roots);
    guint walked = heap->blocks->len;
    FOR_EACH_IN (const struct recorded_block, each, recorded->all) {
        uint64_t start = each->address & POINTER_MASK, end = start + each->size;
        if (each->layer == LAYER_HEAP || each->layer == LAYER_DRIVER || each->backs_heap ||
            !each->size || address_space_module(heap->space, start) ||
            overlaps_block(heap->blocks, walked, start, end) ||
            overlaps_area(heap->areas, heap->areas->len, start, end) ||
            overlaps_area(named, named->len, start, end))
            continue;
        heap_add_block(heap, start, each->size,
                       each->is_on_device && !each->is_runtimes ? ORIGIN_DEVICE : ORIGIN_MAPPING);
    }
    if (heap->blocks->len > walked)
        heap_sort(heap);
}
