#include "session/id_map.h"

#include <stdlib.h>

#include "base/numbers.h"

struct space {
    GArray *kept, *forgotten; /* struct id_range_record; the first in the order of `first` */
    uint32_t last, last_own;  /* at the end of the checkpoint */
};

struct id_map {
    struct space spaces[ID_SPACE_COUNT];
};

static GArray *ranges_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct id_range_record));
}

static uint64_t end_of(const struct id_range_record *range)
{
    return (uint64_t)range->first + range->count;
}

struct id_map *id_map_new(void)
{
    struct id_map *map = g_new(struct id_map, 1);
    for (enum id_space space = 0; space < ID_SPACE_COUNT; space++)
        map->spaces[space] = (struct space){ranges_new(), .forgotten = ranges_new()};
    id_map_continue(map, &NO_IDS_DEFINED, &NO_IDS_DEFINED);
    return map;
}

void id_map_free(struct id_map *map)
{
    for (enum id_space space = 0; space < ID_SPACE_COUNT; space++) {
        g_array_unref(map->spaces[space].kept);
        g_array_unref(map->spaces[space].forgotten);
    }
    g_free(map);
}

bool id_map_keep(struct id_map *map, const struct id_range_record *range,
                 const struct defined_ids *own)
{
    GArray *kept = map->spaces[range->space].kept;
    uint32_t reserved = NO_IDS_DEFINED.last[range->space];
    if (range->first <= reserved || range->first_own <= reserved ||
        (uint64_t)range->first_own + range->count - 1 > own->last[range->space] ||
        (kept->len &&
         range->first < end_of(&g_array_index(kept, struct id_range_record, kept->len - 1))))
        return false;
    g_array_append_val(kept, *range);
    return true;
}

void id_map_continue(struct id_map *map, const struct defined_ids *own,
                     const struct defined_ids *collectors)
{
    for (enum id_space space = 0; space < ID_SPACE_COUNT; space++) {
        map->spaces[space].last = collectors->last[space];
        map->spaces[space].last_own = own->last[space];
    }
}

void id_map_forget(struct id_map *map, const struct id_range_record *range)
{
    g_array_append_val(map->spaces[range->space].forgotten, *range);
}

static int compare_id_to_range(const void *key, const void *element)
{
    const struct id_range_record *range = element;
    uint32_t id = *(const uint32_t *)key;
    return id < range->first ? -1 : id >= end_of(range);
}

uint32_t id_map_own(void *map, enum id_space space, uint32_t id)
{
    const struct space *ids = &((const struct id_map *)map)->spaces[space];
    if (id > ids->last)
        return id - ids->last + ids->last_own;
    if (id <= NO_IDS_DEFINED.last[space])
        return id;
    const struct id_range_record *range =
        ids->kept->len
            ? bsearch(&id, ids->kept->data, ids->kept->len, sizeof *range, compare_id_to_range)
            : NULL;
    return range ? range->first_own + (id - range->first) : 0;
}

static int compare_ranges(const void *left, const void *right)
{
    const struct id_range_record *a = left, *b = right;
    return COMPARE(a->first, b->first);
}

/* Adds the parts of `range` that are not forgotten. `*next` follows the sorted `forgotten`. */
static void add_remainder(GArray *list, struct id_range_record range, const GArray *forgotten,
                          guint *next)
{
    for (uint64_t id = range.first; id < end_of(&range);) {
        const struct id_range_record *gap =
            *next < forgotten->len ? &g_array_index(forgotten, struct id_range_record, *next)
                                   : NULL;
        if (gap && gap->first <= id) {
            id = MAX(id, end_of(gap));
            *next += end_of(gap) <= end_of(&range);
            continue;
        }
        uint64_t end = MIN(end_of(&range), gap ? gap->first : UINT64_MAX);
        struct id_range_record part = {range.space, id, end - id,
                                       range.first_own + (id - range.first)};
        g_array_append_val(list, part);
        id = end;
    }
}

GArray *id_map_list(struct id_map *map, enum id_space space, uint32_t last)
{
    const struct space *ids = &map->spaces[space];
    GArray *list = ranges_new();
    guint next = 0;
    g_array_sort(ids->forgotten, compare_ranges);
    for (guint i = 0; i < ids->kept->len; i++)
        add_remainder(list, g_array_index(ids->kept, struct id_range_record, i), ids->forgotten,
                      &next);
    add_remainder(
        list, (struct id_range_record){space, ids->last + 1, last - ids->last, ids->last_own + 1},
        ids->forgotten, &next);
    return list;
}
