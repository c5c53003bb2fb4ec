#include "snapshot/python/mimalloc.h"

#include <inttypes.h>

#include "snapshot/python/layout.h"

#define SLICES_IN_SEGMENT (MIMALLOC_SEGMENT_BYTES / MIMALLOC_SLICE_BYTES)
#define HUGE_BLOCK (UINT32_C(1) << 31) /* its size is that of its page */
#define LIST_STATE UINT64_C(3)

struct page {
    struct mimalloc_page header;
    uint64_t start, block_size; /* of the first block */
    bool *is_free;
};

static bool read_segment(struct address_space *space, uint64_t address,
                         struct mimalloc_segment *segment)
{
    const struct region *region = region_at(space->regions, address);
    return region && address_space_read(space, address, segment, sizeof *segment) &&
           segment->used_pages && segment->own_slices == 1 &&
           segment->slices <= MAX_BLOCK_SIZE / MIMALLOC_SLICE_BYTES &&
           segment->listed_slices == MIN(segment->slices, SLICES_IN_SEGMENT);
}

/* Returns the list's length, or -1 if it is damaged. */
static int64_t mark_free(struct address_space *space, const struct page *page, uint64_t block)
{
    int64_t length = 0;
    for (; block; block = address_space_word(space, block), length++) {
        uint64_t offset = block - page->start, index = offset / page->block_size;
        if (offset % page->block_size || index >= page->header.capacity || page->is_free[index])
            return -1;
        page->is_free[index] = true;
    }
    return length;
}

static bool add_blocks(struct heap *heap, const struct mimalloc_page *header, uint64_t address)
{
    uint64_t bytes = header->slices * MIMALLOC_SLICE_BYTES;
    uint64_t size = header->block_size >= HUGE_BLOCK ? bytes : header->block_size;
    /* Small blocks start a little way in, so that pages do not compete for the same cache lines. */
    uint64_t skipped = size <= 64 ? 3 * size : size <= 512 ? size : 0;
    if (size % 8 || skipped + header->capacity * size > bytes)
        return false;
    g_autofree bool *is_free = g_new0(bool, header->capacity + 1);
    const struct page page = {*header, address + skipped, size, is_free};
    int64_t spare = mark_free(heap->space, &page, header->first_free);
    int64_t freed = mark_free(heap->space, &page, header->first_freed_here);
    /* Those that other threads freed still count as used. A stopped thread may be one behind. */
    if (spare < 0 || freed < 0 || ABS(header->capacity - spare - freed - header->used) > 1 ||
        mark_free(heap->space, &page, header->first_freed_elsewhere & ~LIST_STATE) < 0)
        return false;
    for (uint32_t i = 0; i < header->capacity; i++)
        if (!is_free[i])
            heap_add_block(heap, page.start + i * size, size, ORIGIN_PYTHON);
    return true;
}

static void walk_segment(struct heap *heap, uint64_t address,
                         const struct mimalloc_segment *segment)
{
    struct heap_area area = {.start = address, .origin = ORIGIN_PYTHON, .arena = 1};
    uint64_t end = address + segment->slices * MIMALLOC_SLICE_BYTES;
    struct mimalloc_page page;
    for (uint64_t slice = segment->own_slices; slice < segment->listed_slices;
         slice += page.slices) {
        uint64_t start = address + slice * MIMALLOC_SLICE_BYTES;
        address_space_read(heap->space, address + sizeof *segment + slice * sizeof page, &page,
                           sizeof page);
        bool has_length = page.slices && page.slices <= segment->slices - slice;
        if (has_length && (!page.block_size || !page.used || add_blocks(heap, &page, start)))
            continue;
        if (!heap->space->is_running)
            heap_note_damage(heap,
                             "Python's mimalloc page at 0x%" PRIx64
                             " is damaged, so its blocks are not counted.",
                             start);
        area.end = start;
        heap_add_area(heap, &area);
        if (!has_length)
            return;
        area.start = start + page.slices * MIMALLOC_SLICE_BYTES;
    }
    area.end = end;
    heap_add_area(heap, &area);
}

/* Nothing lists all segments, but each is aligned and has its address mixed with one secret. */
bool mimalloc_walk(struct heap *heap, uint64_t known_block)
{
    struct mimalloc_segment segment;
    uint64_t address = known_block & -MIMALLOC_SEGMENT_BYTES;
    if (!read_segment(heap->space, address, &segment))
        return false;
    uint64_t secret = segment.cookie ^ address, walked_end = 0;
    FOR_EACH_IN (const struct region, region, heap->space->regions) {
        if (!region->writable || region->inode)
            continue;
        for (address = (region->start + MIMALLOC_SEGMENT_BYTES - 1) & -MIMALLOC_SEGMENT_BYTES;
             address >= region->start && address < region->end; address += MIMALLOC_SEGMENT_BYTES) {
            if (address < walked_end || !read_segment(heap->space, address, &segment) ||
                (segment.cookie ^ address) != secret)
                continue;
            walk_segment(heap, address, &segment);
            walked_end = address + segment.slices * MIMALLOC_SLICE_BYTES;
        }
    }
    return true;
}
