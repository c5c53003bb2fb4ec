#include "snapshot/graph/block_index.h"

#define GROUPS_PER_CHUNK ((1U << CHUNK_BITS) / GROUP_BYTES)
/* With this many in a chunk, its groups take at most 24 bytes for each. */
#define MIN_GROUPED_BLOCKS 2048

static void group_blocks(struct index_chunk *chunk, const struct heap_block *blocks)
{
    g_autofree struct start_group *groups = g_new0(struct start_group, GROUPS_PER_CHUNK);
    for (uint32_t i = chunk->first; i < chunk->first + chunk->count; i++) {
        uint64_t offset = blocks[i].address % (1U << CHUNK_BITS);
        if (offset % 8)
            return;
        groups[offset / GROUP_BYTES].bits |= UINT64_C(1) << (offset % GROUP_BYTES / 8);
    }
    for (uint32_t i = 0, before = chunk->first; i < GROUPS_PER_CHUNK; i++) {
        groups[i].before = before;
        before += __builtin_popcountll(groups[i].bits);
    }
    chunk->groups = g_steal_pointer(&groups);
}

/* `next` is the first block that does not start before the zone. */
static struct index_chunk *index_zone(const struct heap *heap, uint64_t zone, uint32_t next)
{
    const struct heap_block *blocks = (const struct heap_block *)heap->blocks->data;
    struct index_chunk *chunks = g_new(struct index_chunk, CHUNKS_PER_ZONE);
    for (uint64_t i = 0; i < CHUNKS_PER_ZONE; i++) {
        uint64_t end = (zone << ZONE_BITS) + ((i + 1) << CHUNK_BITS);
        uint32_t first = next;
        while (next < heap->blocks->len && blocks[next].address < end)
            next++;
        chunks[i] = (struct index_chunk){first, next - first, NULL};
        if (chunks[i].count >= MIN_GROUPED_BLOCKS)
            group_blocks(&chunks[i], blocks);
    }
    return chunks;
}

struct block_index *block_index_new(const struct heap *heap)
{
    struct block_index *index = g_new0(struct block_index, 1);
    index->blocks = (const struct heap_block *)heap->blocks->data;
    index->lowest = heap->blocks->len ? MAX(index->blocks[0].address, 1) : UINT64_MAX;
    index->zone_numbers = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (uint32_t i = 0; i < heap->blocks->len; i++) {
        uint64_t start = index->blocks[i].address;
        uint64_t last = MIN(start + index->blocks[i].size, POINTER_MASK) >> ZONE_BITS;
        for (uint64_t zone = start >> ZONE_BITS; zone <= last; zone++) {
            if (index->zones[zone])
                continue;
            index->zones[zone] = index_zone(heap, zone, i + (zone != start >> ZONE_BITS));
            g_array_append_val(index->zone_numbers, zone);
        }
    }
    return index;
}

void block_index_free(struct block_index *index)
{
    FOR_EACH_IN (const uint64_t, zone, index->zone_numbers) {
        for (unsigned i = 0; i < CHUNKS_PER_ZONE; i++)
            g_free(index->zones[*zone][i].groups);
        g_free(index->zones[*zone]);
    }
    g_array_unref(index->zone_numbers);
    g_free(index);
}

uint32_t block_index_find(const struct block_index *index, uint64_t address, unsigned *word)
{
    const struct index_chunk *chunk = block_index_chunk(index, address);
    uint32_t after = chunk->first; /* the first block that starts above the address */
    *word = 0;
    if (chunk->groups) {
        const struct start_group *group =
            &chunk->groups[address % (1U << CHUNK_BITS) / GROUP_BYTES];
        uint64_t up_to_here = group->bits << (63 - address % GROUP_BYTES / 8);
        after = group->before + __builtin_popcountll(up_to_here);
        if (up_to_here >> 63 && address % 8 == 0)
            return after - 1;
    } else {
        for (uint32_t high = after + chunk->count; after < high;) {
            uint32_t middle = after + (high - after) / 2;
            if (index->blocks[middle].address <= address)
                after = middle + 1;
            else
                high = middle;
        }
    }
    const struct heap_block *block = after ? &index->blocks[after - 1] : NULL;
    if (!block || address - block->address >= MAX(block_bytes(block), 1))
        return NO_BLOCK;
    *word = pointed_word(block, address);
    return after - 1;
}
