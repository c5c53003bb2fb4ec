/* Finds the block that a word points into, with about one cache miss. */
#pragma once

#include "snapshot/model/references.h"

#define NO_BLOCK UINT32_MAX
#define ZONE_BITS 32
#define CHUNK_BITS 21
#define CHUNKS_PER_ZONE (1U << (ZONE_BITS - CHUNK_BITS))
#define GROUP_BYTES 512

/* A bit for each word at which a block starts, and how many blocks start before these. */
struct start_group {
    uint64_t bits;
    uint32_t before;
} __attribute__((packed));

struct index_chunk {
    uint32_t first, count;      /* of the blocks that start in it */
    struct start_group *groups; /* NULL where they are few, and are searched */
};

struct block_index {
    const struct heap_block *blocks;
    uint64_t lowest;
    GArray *zone_numbers;                                       /* uint64_t: those in use */
    struct index_chunk *zones[(POINTER_MASK >> ZONE_BITS) + 1]; /* NULL where there is no block */
};

/* `heap` is sorted, and must not change. */
struct block_index *block_index_new(const struct heap *heap);
void block_index_free(struct block_index *index);

/* The address that a word may hold, without its tag; or 0. This rejects nearly all data. */
static inline uint64_t block_index_screen(const struct block_index *index, uint64_t word)
{
    uint64_t address = word & POINTER_MASK;
    /* A low address with a tag is far more likely to be two numbers. */
    return address >= index->lowest && index->zones[address >> ZONE_BITS] &&
                   (address == word || address >> ZONE_BITS)
               ? address
               : 0;
}

static inline const struct index_chunk *block_index_chunk(const struct block_index *index,
                                                          uint64_t address)
{
    return &index->zones[address >> ZONE_BITS][(address >> CHUNK_BITS) % CHUNKS_PER_ZONE];
}

/* These two take what block_index_screen() gave. */
static inline void block_index_prefetch(const struct block_index *index, uint64_t address)
{
    const struct start_group *groups = block_index_chunk(index, address)->groups;
    if (groups)
        __builtin_prefetch(&groups[address % (1U << CHUNK_BITS) / GROUP_BYTES]);
}

/*
 * The block's number, or NO_BLOCK. What the program did not ask for is no part of a block.
 * `word` gets pointed_word().
 */
uint32_t block_index_find(const struct block_index *index, uint64_t address, unsigned *word);
