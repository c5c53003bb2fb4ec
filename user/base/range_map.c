#include "base/range_map.h"

#include <string.h>

struct range_map {
    GTree *ranges; /* keys are struct range, ordered by end */
    size_t value_size;
};

static int compare_ends(const void *left, const void *right, G_GNUC_UNUSED void *unused)
{
    const struct range *a = left, *b = right;
    return (a->end > b->end) - (a->end < b->end);
}

struct range_map *range_map_new(size_t value_size)
{
    struct range_map *map = g_new(struct range_map, 1);
    *map = (struct range_map){g_tree_new_full(compare_ends, NULL, g_free, NULL), value_size};
    return map;
}

void range_map_free(struct range_map *map)
{
    g_tree_destroy(map->ranges);
    g_free(map);
}

void *range_map_add(struct range_map *map, uint64_t start, uint64_t end)
{
    struct range *range = g_malloc0(sizeof *range + map->value_size);
    *range = (struct range){start, end, range + 1};
    g_tree_insert(map->ranges, range, NULL);
    return range->value;
}

const struct range *range_map_next(const struct range_map *map, uint64_t address)
{
    GTreeNode *node = g_tree_upper_bound(map->ranges, &(struct range){.end = address});
    return node ? g_tree_node_key(node) : NULL;
}

void range_map_cut(struct range_map *map, uint64_t start, uint64_t end, range_visitor *removed,
                   void *context)
{
    struct range *range;
    while (start < end && (range = (struct range *)range_map_next(map, start)) &&
           range->start < end) {
        struct range piece = {MAX(start, range->start), MIN(end, range->end), range->value};
        if (range->start < start)
            memcpy(range_map_add(map, range->start, start), range->value, map->value_size);
        if (removed)
            removed(&piece, context);
        start = piece.end;
        if (range->end > end)
            range->start = end;
        else
            g_tree_remove(map->ranges, range);
    }
}

size_t range_map_count(const struct range_map *map)
{
    return g_tree_nnodes(map->ranges);
}
