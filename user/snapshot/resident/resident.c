#include "snapshot/resident/resident.h"

#include <string.h>

#include "base/numbers.h"
#include "base/units.h"
#include "machine/constants.h"
#include "snapshot/resident/page_set.h"
#include "snapshot/resident/recorded.h"
#include "snapshot/resident/stacks.h"
#include "snapshot/resident/walked.h"

#define MIN_SAMPLED_HUGE (16 * MIB)
#define HUGE_SAMPLES 256

/* Returns the bytes of memtrace's own. */
static uint64_t take_own(const struct address_space *space, GArray *pages)
{
    g_autoptr(GArray) spans = g_array_copy(space->own_spans);
    return page_set_take(pages, spans);
}

static uint64_t take_regions(const struct address_space *space, GArray *pages,
                             bool (*is_wanted)(const struct region *))
{
    g_autoptr(GArray) spans = spans_new();
    FOR_EACH_IN (const struct region, region, space->regions)
        if (is_wanted(region))
            spans_add(spans, region->start, region->end);
    return page_set_take(pages, spans);
}

static bool is_shared(const struct region *region)
{
    return region->shared;
}

static bool maps_file(const struct region *region)
{
    return region->inode && !g_str_equal(region->path, "/dev/zero");
}

/* A shared mapping may be of a file on a disk. Only the kernel's total tells. */
static void measure_files(const struct address_space *space, struct resident_record *resident)
{
    const struct page_states *states = space->page_states;
    g_autoptr(GArray) pages = page_set_new(states, STATE_BIT(PAGE_OF_FILE));
    uint64_t shmem = excess(states->shmem, take_own(space, pages));
    uint64_t shared = take_regions(space, pages, is_shared) + states->unplaced_file;
    resident->bytes[RESIDENT_SHARED_MEMORY] = MIN(shared, shmem);
    resident->bytes[RESIDENT_FILES] = page_set_bytes(pages) + excess(shared, shmem);
}

static bool holds_only_zeros(struct address_space *space, uint64_t page)
{
    static const uint8_t ZEROS[MAX_PAGE_BYTES];
    uint8_t bytes[MAX_PAGE_BYTES];
    return space->class->read(space, page, bytes, PAGE_BYTES) == PAGE_BYTES &&
           !memcmp(bytes, ZEROS, PAGE_BYTES);
}

/* One write makes a whole huge page resident, and leaves the rest of it zero. */
static uint64_t estimate_zeros(struct address_space *space, const GArray *huge, uint64_t bytes)
{
    uint64_t stride = bytes / PAGE_BYTES / HUGE_SAMPLES, before = 0, zeros = 0;
    const struct address_span *run = (const struct address_span *)huge->data;
    for (uint64_t i = 0; i < HUGE_SAMPLES; i++) {
        uint64_t offset = (i * stride + hash_more(0, i) % stride) * PAGE_BYTES;
        for (; offset - before >= run->end - run->start; run++)
            before += run->end - run->start;
        zeros += holds_only_zeros(space, run->start + offset - before);
    }
    return bytes / HUGE_SAMPLES * zeros;
}

static void measure_huge_pages(struct address_space *space, struct resident_record *resident)
{
    g_autoptr(GArray) huge = page_set_new(space->page_states, STATE_BIT(PAGE_HUGE));
    take_own(space, huge);
    resident->huge = page_set_bytes(huge);
    if (resident->huge >= MIN_SAMPLED_HUGE)
        resident->huge_zeros = estimate_zeros(space, huge, resident->huge);
}

void resident_measure(const struct heap *heap, const struct recorded_blocks *recorded,
                      GArray *records)
{
    struct address_space *space = heap->space;
    if (!space->page_states)
        return;
    struct resident_record resident = {.is_estimated = heap->unwalked_allocator != NULL,
                                       .swap = space->page_states->swap};
    uint64_t *bytes = resident.bytes;
    guint index = records->len;
    g_array_set_size(records, index + 1);
    measure_files(space, &resident);
    measure_huge_pages(space, &resident);

    g_autoptr(GArray) pages =
        page_set_new(space->page_states, STATE_BIT(PAGE_ANONYMOUS) | STATE_BIT(PAGE_HUGE));
    take_own(space, pages);
    measure_walked(heap, recorded, pages, &resident, records);
    g_autoptr(GArray) spans = spans_new();
    FOR_EACH_IN (const struct loaded_module, module, space->modules)
        spans_add(spans, module->start, PAGE_CEILING(module->end));
    bytes[RESIDENT_STATIC_DATA] = page_set_take(pages, spans);
    stacks_find(space, spans);
    resident.stacks = spans->len;
    bytes[RESIDENT_THREAD_STACKS] = page_set_take(pages, spans);
    resident.file_copies = take_regions(space, pages, maps_file);
    bytes[RESIDENT_FILES] += resident.file_copies;
    bytes[RESIDENT_OTHER_MAPPINGS] = space->page_states->unplaced_anonymous;
    measure_unwalked(heap, recorded, pages, &resident);
    measure_by_stack(space->page_states, recorded, records);
    g_array_index(records, struct record, index) =
        (struct record){RECORD_RESIDENT, .resident = resident};
}
