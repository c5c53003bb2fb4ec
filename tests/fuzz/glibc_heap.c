/* The memory of a small process: glibc's heaps are walked, and the roots found around them. */
#include <string.h>

#include "snapshot/glibc/glibc.h"
#include "snapshot/roots/roots.h"
#include "tests/fuzz/fuzz.h"

#define REGION_BYTES (2 * PAGE_BYTES)
#define BRK UINT64_C(0x555500000000)
#define HEAP UINT64_C(0x7f0000000000)
#define MAPPED (HEAP + REGION_BYTES)
#define DATA UINT64_C(0x7f0010000000)
/* The input is the memory of each, in turn. */
static const uint64_t STARTS[] = {BRK, HEAP, MAPPED, DATA};
#define MEMORY_BYTES (G_N_ELEMENTS(STARTS) * REGION_BYTES)

/* Where the seed has things. */
#define MAIN_ARENA (DATA + 0x100)
#define SECOND_ARENA (HEAP + 0x30)
#define THREAD_POINTER (DATA + 0x1800)
#define SEED_BLOCKS 4

/* Or MEMORY_BYTES, if it is not mapped. */
static size_t offset_of(uint64_t address)
{
    for (size_t i = 0; i < G_N_ELEMENTS(STARTS); i++)
        if (address - STARTS[i] < REGION_BYTES)
            return i * REGION_BYTES + (address - STARTS[i]);
    return MEMORY_BYTES;
}

static size_t read_memory(struct address_space *space, uint64_t address, void *bytes, size_t size)
{
    const struct input *memory = space->source;
    size_t offset = MIN(offset_of(address), memory->size);
    size = MIN(MIN(size, memory->size - offset), REGION_BYTES - offset % REGION_BYTES);
    memcpy(bytes, memory->bytes + offset, size);
    return size;
}

static struct address_space *space_of(struct input *memory)
{
    static const struct address_space_class CLASS = {.read = read_memory};
    struct address_space *space = address_space_new(&CLASS, memory);
    space->regions = g_array_new(FALSE, FALSE, sizeof(struct region));
    for (size_t i = 0; i < G_N_ELEMENTS(STARTS); i++) {
        bool is_data = STARTS[i] == DATA;
        struct region region = {STARTS[i],        STARTS[i] + REGION_BYTES,
                                .inode = is_data, .accessible = true,
                                .writable = true, .path = is_data ? "/libc.so.6" : ""};
        g_array_append_val(space->regions, region);
    }
    struct stopped_thread thread = {.registers.thread_pointer = THREAD_POINTER};
    g_array_append_val(space->threads, thread);
    return space;
}

/* Returns how many blocks there are; none if the heap is damaged. */
static guint examine(struct input memory)
{
    memory.size = MIN(memory.size, MEMORY_BYTES);
    OWNED(address_space) *space = space_of(&memory);
    OWNED(heap) *heap = heap_new(space);
    glibc_walk(heap);
    heap_sort(heap);
    FOR_EACH_IN (const struct heap_block, block, heap->blocks)
        g_assert_true(!block->type && region_at(space->regions, block->address) &&
                      region_at(space->regions, block->address + block->size - 1));
    g_autoptr(GArray) roots = roots_new();
    roots_find(heap, roots);
    roots_hidden_pointers(space);
    FOR_EACH_IN (const struct root, root, roots) {
        g_assert_true(root->start < root->end && (root->start | root->end) % 8 == 0);
        FOR_EACH_IN (const struct heap_block, block, heap->blocks)
            g_assert_true(root->words || root->end <= block->address ||
                          root->start >= block->address + block->size);
        FOR_EACH_IN (const struct heap_area, area, heap->areas)
            g_assert_true(root->words || root->end <= area->start || root->start >= area->end);
    }
    return heap->damage->len ? 0 : heap->blocks->len;
}

static void run(struct input input)
{
    examine(input);
}

static void put(uint8_t *memory, uint64_t address, uint64_t word)
{
    memcpy(memory + offset_of(address), &word, sizeof word);
}

static void put_arena(uint8_t *memory, uint64_t arena, uint64_t top, uint64_t next)
{
    put(memory, arena + 96, top);
    for (uint64_t bin = arena + 112; bin < arena + 2144; bin += 16) {
        put(memory, bin, bin - 16);
        put(memory, bin + 8, bin - 16);
    }
    put(memory, arena + 2160, next);
    put(memory, arena + 2184, REGION_BYTES);
    put(memory, arena + 2192, REGION_BYTES);
}

static void seed(G_GNUC_UNUSED char **files)
{
    const uint64_t words[][2] = {
        /* The parameters, and the thread's arena and tcache. */
        {DATA + 8, 1 | UINT64_C(65536) << 32},
        {DATA + 16, 1},
        {DATA + 24, REGION_BYTES},
        {DATA + 32, REGION_BYTES},
        {DATA + 40, BRK},
        {DATA + 48, 64},
        {DATA + 56, 1032},
        {THREAD_POINTER - 16, MAIN_ARENA},
        {THREAD_POINTER - 32, BRK + 0x10},
        /* The tcache, its one entry, one of a fastbin, a free chunk between blocks, and the top. */
        {BRK + 8, 0x291},
        {BRK + 0x10, 1},
        {BRK + 0x90, BRK + 0x2a0},
        {BRK + 0x298, 0x21},
        {BRK + 0x2a0, BRK >> 12},
        {MAIN_ARENA + 16, BRK + 0x2b0},
        {BRK + 0x2b8, 0x21},
        {BRK + 0x2d8, 0x31},
        {BRK + 0x308, 0x101},
        {BRK + 0x400, 0x100},
        {BRK + 0x408, 0x100},
        {BRK + 0x508, (REGION_BYTES - 0x500) | 1},
        /* A secondary arena's heap, with a block. */
        {HEAP, SECOND_ARENA},
        {HEAP + 16, REGION_BYTES},
        {HEAP + 24, REGION_BYTES},
        {HEAP + 0x8d8, 0x35},
        {HEAP + 0x908, (REGION_BYTES - 0x900) | 1},
        /* A mapped block, aligned to 64. */
        {MAPPED + 8, REGION_BYTES | 2},
        {MAPPED + 48, 48},
        {MAPPED + 56, (REGION_BYTES - 48) | 2},
    };
    g_autofree uint8_t *memory = g_malloc0(MEMORY_BYTES);
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        put(memory, words[i][0], words[i][1]);
    put_arena(memory, MAIN_ARENA, BRK + 0x500, SECOND_ARENA);
    put_arena(memory, SECOND_ARENA, HEAP + 0x900, MAIN_ARENA);
    g_assert_cmpuint(examine((struct input){memory, MEMORY_BYTES}), ==, SEED_BLOCKS);
    seed_add(memory, MEMORY_BYTES);

    /* The main arena has had to go on in a mapping. */
    put(memory, MAIN_ARENA, UINT64_C(2) << 32);
    put(memory, MAIN_ARENA + 2184, 2 * REGION_BYTES);
    put(memory, MAIN_ARENA + 2192, 2 * REGION_BYTES);
    put(memory, MAIN_ARENA + 96, MAPPED + 0x40);
    put(memory, BRK + 0x508, (REGION_BYTES - 0x520) | 1);
    put(memory, BRK + REGION_BYTES - 0x18, 0x10);
    put(memory, MAPPED + 8, 0x41);
    put(memory, MAPPED + 0x48, (REGION_BYTES - 0x40) | 1);
    seed_add(memory, MEMORY_BYTES);
}

const struct fuzz_target glibc_heap_target = {run, .seed = seed};
