#include "snapshot/python/pymalloc.h"

#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "base/units.h"
#include "snapshot/python/layout.h"

#define POOLS_IN_ARENA 64
#define SIZE_STEP 16
#define SIZE_CLASSES 32
#define LARGE_POOL (16 * KIB)
#define SMALL_POOL (4 * KIB) /* in 3.9, and in builds without the radix tree */
#define FIRST_TABLE_LENGTH 16
#define MAX_TABLE_LENGTH (1 << 22)

struct walk {
    struct heap *heap;
    uint64_t table, pool_size;
    struct memory_reader reader;
};

static uint64_t first_pool(const struct walk *walk, const struct pymalloc_arena *arena)
{
    return (arena->address + walk->pool_size - 1) & -walk->pool_size;
}

static bool read_entry(const struct walk *walk, uint32_t index, struct pymalloc_arena *arena)
{
    return address_space_read(walk->heap->space, walk->table + index * sizeof *arena, arena,
                              sizeof *arena);
}

/* Each pool names its arena's place in the table, which no other data is likely to match. */
static bool is_in_use(const struct walk *walk, uint32_t index, const struct pymalloc_arena *arena)
{
    uint64_t first = first_pool(walk, arena), used = arena->unused_pool - first;
    struct pymalloc_pool pool;
    return arena->address && arena->address < UINT64_MAX / 2 &&
           arena->pools == POOLS_IN_ARENA - (first != arena->address) &&
           arena->free_pools <= arena->pools && used % walk->pool_size == 0 &&
           used <= arena->pools * walk->pool_size &&
           address_space_read(walk->heap->space, first, &pool, sizeof pool) &&
           (!used || pool.arena == index);
}

static bool is_spare(const struct walk *walk, const struct pymalloc_arena *arena)
{
    uint64_t offset = arena->next - walk->table;
    return !arena->address && offset % sizeof *arena == 0 &&
           offset / sizeof *arena < MAX_TABLE_LENGTH;
}

/* The table doubles as it grows, and before 3.12 its length is in a private variable. */
static uint32_t table_length(const struct walk *walk)
{
    uint32_t length = 0;
    for (uint32_t end = FIRST_TABLE_LENGTH; end <= MAX_TABLE_LENGTH; length = end, end *= 2) {
        struct pymalloc_arena arena;
        for (uint32_t i = length, bad = 0; i < end; i++)
            if (!read_entry(walk, i, &arena) ||
                (!is_in_use(walk, i, &arena) && !is_spare(walk, &arena) &&
                 ++bad > (end - length) / 2))
                return length;
    }
    return length;
}

/* Returns what is wrong, or NULL. `words` are the pool's. */
static const char *add_blocks(struct walk *walk, uint32_t arena, uint64_t address,
                              const uint64_t *words)
{
    struct pymalloc_pool pool;
    memcpy(&pool, words, sizeof pool);
    if (!pool.used)
        return NULL;
    uint32_t size = (pool.size_class + 1) * SIZE_STEP;
    if (pool.arena != arena || pool.size_class >= SIZE_CLASSES ||
        pool.last_offset != walk->pool_size - size || pool.unused_offset < sizeof pool ||
        pool.unused_offset > walk->pool_size || (pool.unused_offset - sizeof pool) % size)
        return "header";
    uint32_t count = (pool.unused_offset - sizeof pool) / size, free_count = 0;
    bool is_free[LARGE_POOL / SIZE_STEP];
    memset(is_free, 0, count);
    for (uint64_t block = pool.first_free; block; free_count++) {
        uint64_t offset = block - address - sizeof pool;
        if (offset % size || offset / size >= count || is_free[offset / size])
            return "free list";
        is_free[offset / size] = true;
        block = words[(block - address) / 8];
    }
    /* A thread that was stopped inside the allocator may have changed only one of the two. */
    if (ABS((int64_t)count - free_count - pool.used) > 1)
        return "free list";
    for (uint32_t i = 0; i < count; i++)
        if (!is_free[i])
            heap_add_block(walk->heap, address + sizeof pool + (uint64_t)i * size, size,
                           ORIGIN_PYTHON);
    return NULL;
}

static bool read_pool(struct walk *walk, uint64_t address, uint64_t *copy)
{
    uint64_t unread = walk->reader.unread_bytes;
    for (uint64_t done = 0, part; done < walk->pool_size; done += part) {
        const uint64_t *words = memory_reader_at(&walk->reader, address + done);
        part = MIN(walk->pool_size - done, walk->reader.end - address - done);
        if (words)
            memcpy(copy + done / 8, words, part);
        else
            memset(copy + done / 8, 0, part);
    }
    return walk->reader.unread_bytes == unread;
}

static void walk_arena(struct walk *walk, uint32_t index, const struct pymalloc_arena *arena)
{
    struct heap_area area = {.start = arena->address, .origin = ORIGIN_PYTHON, .arena = index + 1};
    uint64_t words[LARGE_POOL / 8];
    walk->reader.limit = arena->unused_pool;
    for (uint64_t pool = first_pool(walk, arena); pool < arena->unused_pool;
         pool += walk->pool_size) {
        const char *fault =
            read_pool(walk, pool, words) ? add_blocks(walk, index, pool, words) : "memory";
        if (!fault)
            continue;
        if (!walk->heap->space->is_running)
            heap_note_damage(walk->heap,
                             "The %s of Python's memory pool at 0x%" PRIx64
                             " is damaged, so its blocks are not counted.",
                             fault, pool);
        area.end = pool;
        heap_add_area(walk->heap, &area);
        area.start = pool + walk->pool_size;
    }
    area.end = arena->address + POOLS_IN_ARENA * walk->pool_size;
    heap_add_area(walk->heap, &area);
}

static bool has_pools_of(struct walk *walk, uint64_t size)
{
    walk->pool_size = size;
    struct pymalloc_arena arena;
    struct pymalloc_pool pool;
    for (uint32_t i = 0; i < FIRST_TABLE_LENGTH && read_entry(walk, i, &arena); i++) {
        if (is_in_use(walk, i, &arena) &&
            address_space_read(walk->heap->space, first_pool(walk, &arena), &pool, sizeof pool) &&
            pool.last_offset + (pool.size_class + 1) * SIZE_STEP == size)
            return true;
    }
    return false;
}

struct numbered_arena {
    struct pymalloc_arena arena;
    uint32_t index;
};

static int compare_arenas(const void *left, const void *right)
{
    const struct numbered_arena *a = left, *b = right;
    return COMPARE(a->arena.address, b->arena.address);
}

bool pymalloc_walk(struct heap *heap, uint64_t table)
{
    struct walk walk = {.heap = heap, .table = table, .reader = {heap->space}};
    uint32_t length = has_pools_of(&walk, LARGE_POOL) || has_pools_of(&walk, SMALL_POOL)
                          ? table_length(&walk)
                          : 0;
    g_autoptr(GArray) arenas = g_array_new(FALSE, FALSE, sizeof(struct numbered_arena));
    for (struct numbered_arena each = {0}; each.index < length; each.index++) {
        read_entry(&walk, each.index, &each.arena);
        if (is_in_use(&walk, each.index, &each.arena))
            g_array_append_val(arenas, each);
        else if (each.arena.address && !heap->space->is_running)
            heap_note_damage(
                heap, "Python's arena at 0x%" PRIx64 " is damaged, so its blocks are not counted.",
                each.arena.address);
    }
    g_array_sort(arenas, compare_arenas);
    uint64_t end = 0;
    for (guint i = 0; i < arenas->len; i++) {
        const struct numbered_arena *each = &g_array_index(arenas, struct numbered_arena, i);
        if (each->arena.address < end)
            continue;
        walk_arena(&walk, each->index, &each->arena);
        end = each->arena.address + POOLS_IN_ARENA * walk.pool_size;
    }
    memory_reader_clear(&walk.reader);
    return length;
}
