/* Disjoint address ranges, each with a fixed-size value, that can be cut anywhere. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cleanup.h"

struct range_map;

struct range {
    uint64_t start, end;
    void *value; /* a piece of a cut range has a copy of the whole's value */
};

typedef void range_visitor(const struct range *range, void *context);

struct range_map *range_map_new(size_t value_size);
void range_map_free(struct range_map *map);
DEFINE_OWNED(range_map, range_map_free)

/* Adds [start, end), which must be free and not empty, and returns its zeroed value. */
void *range_map_add(struct range_map *map, uint64_t start, uint64_t end);
/* The first range that ends after `address`, or NULL. Valid until the map changes. */
const struct range *range_map_next(const struct range_map *map, uint64_t address);
/* Removes [start, end). `removed`, if given, sees each piece that goes; it may not change `map`. */
void range_map_cut(struct range_map *map, uint64_t start, uint64_t end, range_visitor *removed,
                   void *context);
size_t range_map_count(const struct range_map *map);
