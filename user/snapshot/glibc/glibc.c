#include "snapshot/glibc/glibc.h"

#include "snapshot/glibc/walk.h"

#define SEARCH_BUDGET (UINT64_C(1) << 22)

void glibc_walk(struct heap *heap)
{
    g_autoptr(GArray) arenas = g_array_new(FALSE, FALSE, sizeof(struct arena));
    g_autoptr(GArray) possible_tcaches = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    struct walk walk = {
        .heap = heap,
        .space = heap->space,
        .reader = {heap->space},
        .arenas = arenas,
        .possible_tcaches = possible_tcaches,
        .search_budget = SEARCH_BUDGET,
    };
    arenas_find(&walk);
    chunks_walk(&walk);
    heap_sort(heap);
    free_lists_remove(&walk);
    mapped_chunks_find(&walk);
    heap->unwalked_allocator = other_allocator(&walk);
    memory_reader_clear(&walk.reader);
}
