#include "snapshot/resident/recorded.h"

#include <math.h>

#include "base/address_map.h"
#include "base/numbers.h"
#include "snapshot/resident/page_set.h"

#define STANDARD_ERRORS 3

/* The blocks that the samples stand for. */
struct estimate {
    uint64_t bytes;
    double variance;
    double padding; /* of all blocks; the least that any allocator needs to align them */
};

static void add_block(struct estimate *estimate, const struct recorded_block *block)
{
    uint64_t others = excess(block->weight, block->size);
    uint64_t padding = -block->size % (block->size <= 8 ? 8 : 16);
    estimate->bytes += others;
    estimate->variance += (double)block->weight * (double)others;
    estimate->padding += (double)padding * (double)block->weight / (double)MAX(block->size, 1);
}

static bool is_walked(const struct heap *heap, uint64_t address)
{
    const struct heap_area *area = heap_area_at(heap, address);
    return area && area->origin != ORIGIN_RECORDED;
}

static uint64_t take(uint64_t *rest, uint64_t most)
{
    uint64_t part = MIN(*rest, most);
    *rest -= part;
    return part;
}

void measure_unwalked(const struct heap *heap, const struct recorded_blocks *recorded,
                      GArray *pages, struct resident_record *resident)
{
    g_autoptr(GArray) blocks = spans_new();
    g_autoptr(GArray) mappings = spans_new();
    g_autoptr(GArray) other_mappings = spans_new();
    struct estimate estimate = {0};
    FOR_EACH_IN (const struct recorded_block, block, recorded->all) {
        if (block->layer == LAYER_MAPPING) {
            spans_add(block->backs_heap ? mappings : other_mappings, block->address,
                      block->address + block->size);
        } else if (block->layer == LAYER_HEAP && !is_walked(heap, block->address)) {
            spans_add(blocks, block->address, block->address + block->size);
            add_block(&estimate, block);
        }
    }
    uint64_t *bytes = resident->bytes;
    bytes[RESIDENT_LIVE_BLOCKS] += page_set_take(pages, blocks);
    uint64_t mapped = page_set_take(pages, mappings), other = page_set_bytes(pages);
    page_set_take(pages, other_mappings);
    uint64_t sampled = take(&mapped, estimate.bytes);
    bytes[RESIDENT_LIVE_BLOCKS] += sampled + take(&other, estimate.bytes - sampled);
    resident->unrecorded = MIN(page_set_bytes(pages), other);
    /* With no sample, small blocks were left out altogether. */
    if (heap->unwalked_allocator && recorded->is_from_start &&
        (recorded->has_every_block || estimate.bytes)) {
        bytes[RESIDENT_ALLOCATOR_OVERHEAD] += take(&mapped, round_bytes(estimate.padding));
        other += take(&mapped, round_bytes(STANDARD_ERRORS * sqrt(estimate.variance)));
        bytes[RESIDENT_ALLOCATOR_FREE] += take(&mapped, mapped);
    }
    bytes[RESIDENT_OTHER_MAPPINGS] += mapped + other;
}

void measure_by_stack(const struct page_states *states, const struct recorded_blocks *recorded,
                      GArray *records)
{
    g_autoptr(GArray) pages = page_set_new(states, ~0U);
    struct page_cursor cursor = page_cursor_start(pages);
    OWNED(address_map) *indexes = address_map_new(sizeof(guint));
    FOR_EACH_IN (const struct recorded_block, block, recorded->all) {
        if (block->is_on_device || block->layer == LAYER_DRIVER || !block->size)
            continue;
        bool added;
        guint *index =
            address_map_insert(indexes, (uint64_t)block->ledger << 32 | block->stack, &added);
        if (added) {
            struct record record = {RECORD_RESIDENT_BLOCKS,
                                    .resident_blocks = {block->ledger, block->stack, 0, 0}};
            *index = records->len;
            g_array_append_val(records, record);
        }
        struct resident_blocks_record *sum =
            &g_array_index(records, struct record, *index).resident_blocks;
        uint64_t bytes = page_cursor_count(&cursor, block->address, block->address + block->size);
        sum->bytes += block->weight;
        sum->resident += round_bytes((double)bytes / (double)block->size * (double)block->weight);
    }
}
