#include "snapshot/model/heap.h"

#include <string.h>

#include "base/numbers.h"

#define MAX_DAMAGE_NOTES 8

static void clear_type(void *type)
{
    g_free(((struct heap_type *)type)->name);
}

struct heap *heap_new(struct address_space *space)
{
    struct heap *heap = g_new(struct heap, 1);
    *heap = (struct heap){
        .space = space,
        .blocks = g_array_new(FALSE, FALSE, sizeof(struct heap_block)),
        .areas = g_array_new(FALSE, FALSE, sizeof(struct heap_area)),
        .types = g_array_new(FALSE, TRUE, sizeof(struct heap_type)),
        .damage = g_ptr_array_new_with_free_func(g_free),
        .max_blocks = UINT32_MAX,
    };
    g_array_set_clear_func(heap->types, clear_type);
    g_array_set_size(heap->types, 1);
    return heap;
}

void heap_free(struct heap *heap)
{
    g_array_unref(heap->blocks);
    g_array_unref(heap->areas);
    g_array_unref(heap->types);
    g_ptr_array_unref(heap->damage);
    g_free(heap);
}

void heap_add_area(struct heap *heap, const struct heap_area *area)
{
    if (area->start < area->end)
        g_array_append_vals(heap->areas, area, 1);
}

void heap_note_damage(struct heap *heap, const char *format, ...)
{
    if (heap->damage->len >= MAX_DAMAGE_NOTES)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(heap->damage, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

static bool comes_before(const struct heap_block *a, const struct heap_block *b)
{
    return a->address < b->address || (a->address == b->address && a->size > b->size);
}

static size_t run_end(const struct heap_block *blocks, size_t start, size_t count)
{
    size_t end = MIN(start + 1, count);
    while (end < count && !comes_before(&blocks[end], &blocks[end - 1]))
        end++;
    return end;
}

/* A merge sort of the rising runs, which qsort() would not notice. */
static void sort_blocks(struct heap_block *blocks, size_t count)
{
    while (run_end(blocks, 0, count) < count) {
        for (size_t start = 0, middle; (middle = run_end(blocks, start, count)) < count;) {
            size_t end = run_end(blocks, middle, count), left = middle, right = end - middle;
            g_autofree struct heap_block *later =
                g_memdup2(blocks + middle, right * sizeof *blocks);
            for (size_t to = end; right;)
                blocks[--to] = left > start && comes_before(&later[right - 1], &blocks[left - 1])
                                   ? blocks[--left]
                                   : later[--right];
            start = end;
        }
    }
}

static int compare_areas(const void *left, const void *right)
{
    const struct heap_area *a = left, *b = right;
    return COMPARE(a->start, b->start) ?: COMPARE(b->end, a->end);
}

/* An allocator may get its memory from another, whose area then covers it. */
static void sort_areas(GArray *array)
{
    g_array_sort(array, compare_areas);
    struct heap_area *areas = (struct heap_area *)array->data;
    guint kept = 0;
    for (guint i = 0; i < array->len; i++) {
        areas[i].start = kept ? MAX(areas[i].start, areas[kept - 1].end) : areas[i].start;
        if (areas[i].start < areas[i].end)
            areas[kept++] = areas[i];
    }
    g_array_set_size(array, kept);
}

void heap_sort(struct heap *heap)
{
    struct heap_block *blocks = (struct heap_block *)heap->blocks->data;
    guint kept = 0, count = heap->blocks->len;
    sort_blocks(blocks, count);
    for (guint i = 0; i < count; i++) {
        uint64_t end = blocks[i].address + MAX((uint64_t)blocks[i].size, 1);
        if (end > blocks[i].address && (i + 1 == count || end <= blocks[i + 1].address))
            blocks[kept++] = blocks[i];
    }
    g_array_set_size(heap->blocks, kept);
    sort_areas(heap->areas);
}

uint32_t heap_add_type(struct heap *heap, const char *name, enum type_language language,
                       uint64_t detail)
{
    if (heap->types->len > MAX_TYPES)
        return 0;
    g_array_append_vals(heap->types, &(struct heap_type){g_strdup(name), language, detail}, 1);
    return heap->types->len - 1;
}

static int compare_with_block(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct heap_block *block = element;
    return address < block->address ? -1
                                    : address - block->address >= MAX((uint64_t)block->size, 1);
}

struct heap_block *heap_block_at(const struct heap *heap, uint64_t address)
{
    return heap->blocks->len ? bsearch(&address, heap->blocks->data, heap->blocks->len,
                                       sizeof(struct heap_block), compare_with_block)
                             : NULL;
}

static int compare_with_area(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct heap_area *area = element;
    return address < area->start ? -1 : address >= area->end;
}

const struct heap_area *heap_area_at(const struct heap *heap, uint64_t address)
{
    return heap->areas->len ? bsearch(&address, heap->areas->data, heap->areas->len,
                                      sizeof(struct heap_area), compare_with_area)
                            : NULL;
}
