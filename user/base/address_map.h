/*
 * A hash table from addresses to fixed-size values, for the per-event path: no allocation for an
 * entry and no indirect call, which GHashTable would cost on each of millions of events.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cleanup.h"

struct address_map;

/* `value_size` may be 0, for a set. Values are aligned to 8 bytes. Any key is allowed. */
struct address_map *address_map_new(size_t value_size);
/* Keeps neighbouring addresses together, as blocks that come and go in a row are. */
struct address_map *address_map_new_for_blocks(size_t value_size);
void address_map_free(struct address_map *map);
DEFINE_OWNED(address_map, address_map_free)

/* Value pointers last until the map next changes. */
void *address_map_find(const struct address_map *map, uint64_t key);
/* The value of `key`; when `*added`, it is new and the caller fills it. */
void *address_map_insert(struct address_map *map, uint64_t key, bool *added);
/* Removes `key`, copying its value to `value` if that is given. False when it was absent. */
bool address_map_take(struct address_map *map, uint64_t key, void *value);
size_t address_map_count(const struct address_map *map);
/* Start with `*position` 0; yields each value and its key, then NULL. */
void *address_map_next(const struct address_map *map, size_t *position, uint64_t *key);
