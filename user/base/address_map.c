#include "base/address_map.h"

#include <string.h>
#include <sys/mman.h>

#include "base/units.h"

#define FIRST_BITS 6
/* In a map of blocks, these bits of a key count slots from a place that the others choose. */
#define NEIGHBOUR_BITS 0x1f0
#define NEIGHBOUR_SHIFT 4
#define HUGE_PAGE (2 * MIB)

/* Linear probing. Key 0 marks a free slot, so its own entry lives in one slot past the table. */
struct address_map {
    uint64_t *slots;
    size_t stride; /* words in a slot: the key, then the value */
    size_t value_size, mask, count;
    uint64_t neighbour_bits;
    unsigned bits;
    bool has_zero;
};

static uint64_t *slot_at(const struct address_map *map, size_t index)
{
    return map->slots + index * map->stride;
}

static size_t home_of(const struct address_map *map, uint64_t key)
{
    uint64_t near = key & map->neighbour_bits;
    size_t start = ((key - near) * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - map->bits);
    return (start + (near >> NEIGHBOUR_SHIFT)) & map->mask;
}

/* Keys scatter over the whole table, so with small pages nearly every look-up misses the TLB. */
static uint64_t *new_table(size_t size)
{
    if (size < HUGE_PAGE / 2)
        return g_aligned_alloc0(1, size, sizeof(uint64_t));
    size_t pages = (size + HUGE_PAGE - 1) / HUGE_PAGE;
    uint64_t *table = g_aligned_alloc(pages, HUGE_PAGE, HUGE_PAGE);
    madvise(table, pages * HUGE_PAGE, MADV_HUGEPAGE);
    /* Dropped pages read as zeros, and take no memory until they are used. */
    return madvise(table, pages * HUGE_PAGE, MADV_DONTNEED) ? memset(table, 0, size) : table;
}

static void allocate_slots(struct address_map *map, unsigned bits)
{
    map->bits = bits;
    map->mask = ((size_t)1 << bits) - 1;
    map->slots = new_table((map->mask + 2) * map->stride * sizeof(uint64_t));
}

static void copy_slot(const struct address_map *map, uint64_t *to, const uint64_t *from)
{
    for (size_t word = 0; word < map->stride; word++)
        to[word] = from[word];
}

/* The slot that holds `key`, or the free one where it belongs. */
static inline size_t locate(const struct address_map *map, uint64_t key)
{
    if (!key)
        return map->mask + 1;
    size_t index = home_of(map, key);
    while (*slot_at(map, index) && *slot_at(map, index) != key)
        index = (index + 1) & map->mask;
    return index;
}

static bool is_used(const struct address_map *map, size_t index)
{
    return index > map->mask ? map->has_zero : *slot_at(map, index) != 0;
}

/* Keys keep their order, so a large table can go piece by piece as the new one fills. */
static void grow(struct address_map *map)
{
    struct address_map old = *map;
    allocate_slots(map, old.bits + 1);
    char *kept = (char *)old.slots;
    for (size_t index = 0; index <= old.mask + 1; index++) {
        const uint64_t *slot = slot_at(&old, index);
        if ((size_t)((const char *)slot - kept) >= HUGE_PAGE) {
            madvise(kept, HUGE_PAGE, MADV_DONTNEED);
            kept += HUGE_PAGE;
        }
        if (is_used(&old, index))
            copy_slot(map, slot_at(map, locate(map, *slot)), slot);
    }
    g_aligned_free(old.slots);
}

struct address_map *address_map_new(size_t value_size)
{
    struct address_map *map = g_new0(struct address_map, 1);
    map->value_size = value_size;
    map->stride = 1 + (value_size + 7) / 8;
    allocate_slots(map, FIRST_BITS);
    return map;
}

struct address_map *address_map_new_for_blocks(size_t value_size)
{
    struct address_map *map = address_map_new(value_size);
    map->neighbour_bits = NEIGHBOUR_BITS;
    return map;
}

void address_map_free(struct address_map *map)
{
    g_aligned_free(map->slots);
    g_free(map);
}

void *address_map_find(const struct address_map *map, uint64_t key)
{
    size_t index = locate(map, key);
    return is_used(map, index) ? slot_at(map, index) + 1 : NULL;
}

void *address_map_insert(struct address_map *map, uint64_t key, bool *added)
{
    if (map->count > map->mask / 2)
        grow(map);
    size_t index = locate(map, key);
    *added = !is_used(map, index);
    map->count += *added;
    map->has_zero |= !key;
    *slot_at(map, index) = key;
    return slot_at(map, index) + 1;
}

/* Moves later entries back over the hole, so that no tombstones pile up under churn. */
static void close_hole(struct address_map *map, size_t hole)
{
    for (size_t next = (hole + 1) & map->mask; *slot_at(map, next); next = (next + 1) & map->mask) {
        size_t from_home = (next - home_of(map, *slot_at(map, next))) & map->mask;
        if (from_home >= ((next - hole) & map->mask)) {
            copy_slot(map, slot_at(map, hole), slot_at(map, next));
            hole = next;
        }
    }
    *slot_at(map, hole) = 0;
}

bool address_map_take(struct address_map *map, uint64_t key, void *value)
{
    size_t index = locate(map, key);
    if (!is_used(map, index))
        return false;
    if (value)
        memcpy(value, slot_at(map, index) + 1, map->value_size);
    map->count--;
    if (key)
        close_hole(map, index);
    else
        map->has_zero = false;
    return true;
}

size_t address_map_count(const struct address_map *map)
{
    return map->count;
}

void *address_map_next(const struct address_map *map, size_t *position, uint64_t *key)
{
    while (*position <= map->mask + 1) {
        size_t index = (*position)++;
        if (is_used(map, index)) {
            *key = *slot_at(map, index);
            return slot_at(map, index) + 1;
        }
    }
    return NULL;
}
