/*
 * The blocks of one snapshot. Walkers add those of their allocator, and recorded blocks are joined
 * with them. What follows knows no allocator.
 */
#pragma once

#include "snapshot/model/address_space.h"

/* The bits of a pointer that are no tag. */
#define POINTER_MASK ((UINT64_C(1) << 48) - 1)
#define MAX_BLOCK_SIZE ((UINT64_C(1) << 40) - 1)
#define MAX_BLOCK_SLACK 31
#define MAX_TYPES 65535

enum block_origin {
    ORIGIN_GLIBC,
    ORIGIN_PYTHON,
    ORIGIN_RECORDED, /* on the host's heap, from an allocator that has no walker */
    ORIGIN_MAPPING,  /* the program's own. It can have a holder, but is never lost. */
    ORIGIN_DEVICE,   /* its contents are not read */
};

struct heap_block {
    uint64_t address;
    uint64_t size : 40;  /* that the program may use */
    uint64_t slack : 5;  /* how much of that it did not ask for; 0 if not known, or too much */
    uint64_t origin : 3; /* enum block_origin */
    uint64_t type : 16;  /* see heap_type(); 0 if not known */
};

/* Memory that a walker has accounted for. What lies in no block is free or the allocator's. */
struct heap_area {
    uint64_t start, end;
    enum block_origin origin;
    uint32_t arena;      /* from 1; 0 for a block's own mapping */
    uint32_t header;     /* the allocator's bytes before each block */
    bool is_metadata;    /* none of it is free for blocks */
    uint64_t free_start; /* from here on it could be given back at once; or 0 */
};

enum type_language {
    TYPE_NATIVE,
    TYPE_PYTHON,
};

struct heap_type {
    char *name;
    enum type_language language;
    uint64_t detail; /* for whoever added it */
};

/* A live block of the recording, at the moment of the snapshot. */
struct recorded_block {
    uint64_t address, size;
    uint64_t weight; /* the bytes that it stands for: its size, unless sampled */
    uint32_t ledger, stack;
    uint8_t layer;     /* enum layer */
    bool is_on_device; /* in the pool or device layer, and not the host's memory */
    bool backs_heap;   /* see BLOCK_BACKS_HEAP */
    bool is_runtimes;  /* a device runtime or pool allocated it, so it holds no device buffer */
};

struct recorded_blocks {
    GArray *all;        /* struct recorded_block, in any order; none has a handle for its address */
    bool is_from_start; /* the recording began with the address space, and never paused */
    bool has_every_block; /* and no heap block was left out by sampling, the threshold or a loss */
    bool is_forked; /* from a recorded parent, whose own snapshot has the blocks from before */
};

struct heap {
    struct address_space *space;
    GArray *blocks;    /* struct heap_block; disjoint and in rising order after heap_sort() */
    GArray *areas;     /* struct heap_area; the same */
    GArray *types;     /* struct heap_type; entry 0 is blank */
    GPtrArray *damage; /* whole sentences */
    /* The name of an allocator in use that has no walker, as "jemalloc"; or NULL. */
    const char *unwalked_allocator;
    uint32_t max_blocks;
    bool is_full; /* a block was left out for that limit */
};

struct heap *heap_new(struct address_space *space);
void heap_free(struct heap *heap);
DEFINE_OWNED(heap, heap_free)

static inline void heap_add_block(struct heap *heap, uint64_t address, uint64_t size,
                                  enum block_origin origin)
{
    struct heap_block block = {address, MIN(size, MAX_BLOCK_SIZE), 0, origin, 0};
    heap->is_full |= heap->blocks->len == heap->max_blocks;
    if (!heap->is_full)
        g_array_append_val(heap->blocks, block);
}

void heap_add_area(struct heap *heap, const struct heap_area *area);
/* What could not be walked must lie in no area, so that it is scanned for pointers. */
G_GNUC_PRINTF(2, 3) void heap_note_damage(struct heap *heap, const char *format, ...);
/* Quick where they were added in rising runs. Of two blocks that nest, the outer one goes. */
void heap_sort(struct heap *heap);

/* 0 once there are MAX_TYPES. Types with the same name are listed together. */
uint32_t heap_add_type(struct heap *heap, const char *name, enum type_language language,
                       uint64_t detail);

static inline const struct heap_type *heap_type(const struct heap *heap, uint32_t id)
{
    return &g_array_index(heap->types, struct heap_type, id);
}

/* These two search what is sorted, and give NULL if nothing holds the address. */
struct heap_block *heap_block_at(const struct heap *heap, uint64_t address);
const struct heap_area *heap_area_at(const struct heap *heap, uint64_t address);

static inline bool block_is_on_heap(const struct heap_block *block)
{
    return block->origin <= ORIGIN_RECORDED;
}

static inline uint64_t block_bytes(const struct heap_block *block)
{
    return block->size - block->slack;
}
