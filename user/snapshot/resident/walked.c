#include "snapshot/resident/walked.h"

#include "base/address_map.h"
#include "base/numbers.h"
#include "base/units.h"
#include "machine/constants.h"
#include "snapshot/resident/page_set.h"
#include "snapshot/resident/pins.h"

/* Less is not worth its records. */
#define MIN_FREE_MEMORY MIB
/* The links at the start of a free chunk, which keep their page resident. */
#define FREE_CHUNK_HEADER 48

struct allocator_tally {
    struct free_memory_record memory;
    struct address_map *arenas; /* their free bytes */
    struct pins *pins;
    /* pymalloc gives back only a whole arena, so a block pins what lies above it there too. */
    const struct heap_block *last_block;
    uint32_t last_arena;
};

struct merge {
    struct page_cursor pages;
    const struct heap_block *block, *end;
    struct allocator_tally allocators[WALKED_ALLOCATORS];
    uint64_t live;
};

static struct allocator_tally *tally_of(struct merge *merge, const struct heap_area *area)
{
    return &merge->allocators[area->origin == ORIGIN_PYTHON ? ALLOCATOR_PYMALLOC : ALLOCATOR_GLIBC];
}

/* Returns the resident bytes of the free range. `pin` may be NULL. */
static uint64_t add_free(struct merge *merge, struct allocator_tally *tally, uint64_t start,
                         uint64_t end, const struct heap_block *pin)
{
    uint64_t bytes = page_cursor_count(&merge->pages, start, end);
    if (bytes && pin)
        pins_add(tally->pins, pin, bytes);
    if (bytes >= PAGE_BYTES) {
        struct page_cursor inner = merge->pages;
        uint64_t first = (start + FREE_CHUNK_HEADER + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
        tally->memory.in_whole_pages +=
            page_cursor_count(&inner, first, end / PAGE_BYTES * PAGE_BYTES);
    }
    return bytes;
}

static void add_to_arena(struct allocator_tally *tally, uint32_t arena, uint64_t bytes,
                         uint64_t at_top)
{
    bool added;
    uint64_t *sum = address_map_insert(tally->arenas, arena, &added);
    uint64_t before = added ? 0 : *sum;
    *sum = before + bytes;
    tally->memory.arenas += before < PAGE_BYTES && *sum >= PAGE_BYTES;
    tally->memory.bytes += bytes;
    tally->memory.at_top += at_top;
    tally->memory.in_first_arena += arena == 1 ? bytes : 0;
    tally->memory.at_first_top += arena == 1 ? at_top : 0;
}

static void measure_area(struct merge *merge, const struct heap_area *area)
{
    struct allocator_tally *tally = tally_of(merge, area);
    bool has_free = area->arena && !area->is_metadata;
    uint64_t at = area->start, free_bytes = 0;
    const struct heap_block *block = merge->block, *last = NULL;
    for (; block != merge->end && block->address < area->end; block++) {
        uint64_t start = MAX(block->address, area->start);
        if (block->address + block->size <= area->start)
            continue;
        /* Beside another allocator's block lies the rest of the block that it was cut from. */
        if (start > at + area->header && has_free && block->origin == area->origin &&
            (!last || last->origin == area->origin))
            free_bytes += add_free(merge, tally, at, start - area->header, block);
        merge->live += page_cursor_count(&merge->pages, start,
                                         MIN(block->address + block_bytes(block), area->end));
        at = block->address + block->size;
        last = block;
        if (at > area->end)
            break;
    }
    merge->block = block;
    if (!has_free)
        return;
    if (last && area->origin == ORIGIN_PYTHON) {
        tally->last_block = last;
        tally->last_arena = area->arena;
    }
    uint64_t top = area->free_start ? MAX(area->free_start, at) : area->end;
    if (!last || last->origin == area->origin)
        free_bytes += add_free(merge, tally, at, top,
                               tally->last_arena == area->arena ? tally->last_block : NULL);
    uint64_t at_top = add_free(merge, tally, top, area->end, NULL);
    if (free_bytes + at_top)
        add_to_arena(tally, area->arena, free_bytes + at_top, at_top);
}

/* Blocks that were not recorded count with all their padding, which the samples tell. */
static uint64_t unrecorded_padding(const struct heap *heap, const struct recorded_blocks *recorded)
{
    double padding = 0;
    FOR_EACH_IN (const struct recorded_block, sample, recorded->all) {
        const struct heap_block *block = sample->weight > sample->size && sample->size
                                             ? heap_block_at(heap, sample->address)
                                             : NULL;
        if (block && block->origin < ORIGIN_RECORDED)
            padding += block->slack * ((double)sample->weight / (double)sample->size - 1);
    }
    return round_bytes(padding);
}

void measure_walked(const struct heap *heap, const struct recorded_blocks *recorded, GArray *pages,
                    struct resident_record *resident, GArray *records)
{
    struct merge merge = {page_cursor_start(pages),
                          .block = (const struct heap_block *)heap->blocks->data};
    merge.end = heap->blocks->len ? merge.block + heap->blocks->len : merge.block;
    for (enum walked_allocator i = 0; i < WALKED_ALLOCATORS; i++)
        merge.allocators[i] = (struct allocator_tally){.memory.allocator = i,
                                                       .arenas = address_map_new(sizeof(uint64_t)),
                                                       .pins = pins_new(heap, recorded)};
    g_autoptr(GArray) spans = spans_new();
    FOR_EACH_IN (const struct heap_area, area, heap->areas) {
        if (area->origin == ORIGIN_RECORDED)
            continue;
        measure_area(&merge, area);
        spans_add(spans, area->start, area->end);
    }

    uint64_t live = excess(merge.live, unrecorded_padding(heap, recorded));
    uint64_t free_bytes = 0;
    for (enum walked_allocator i = 0; i < WALKED_ALLOCATORS; i++) {
        struct allocator_tally *tally = &merge.allocators[i];
        free_bytes += tally->memory.bytes;
        if (tally->memory.bytes >= MIN_FREE_MEMORY) {
            struct record record = {RECORD_FREE_MEMORY, .free_memory = tally->memory};
            g_array_append_val(records, record);
            pins_write(tally->pins, records);
        }
        address_map_free(tally->arenas);
        pins_free(tally->pins);
    }
    resident->bytes[RESIDENT_LIVE_BLOCKS] += live;
    resident->bytes[RESIDENT_ALLOCATOR_FREE] += free_bytes;
    resident->bytes[RESIDENT_ALLOCATOR_OVERHEAD] +=
        excess(page_set_take(pages, spans), live + free_bytes);
}
