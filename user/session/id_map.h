/*
 * Segments use the collector's ids, which rise for as long as it runs. A checkpoint has its own,
 * from 1, for the few that are still needed. This gives the segments' records the checkpoint's ids
 * and those that follow, so that a reader's ids have no gaps.
 */
#pragma once

#include "session/fields.h"

struct id_map;

struct id_map *id_map_new(void);
void id_map_free(struct id_map *map);

/* For RECORD_KEPT_IDS. `own` is what the checkpoint has defined. False if it breaks a rule. */
bool id_map_keep(struct id_map *map, const struct id_range_record *range,
                 const struct defined_ids *own);
/* At the end of the checkpoint. `collectors` is what the collector had defined by then. */
void id_map_continue(struct id_map *map, const struct defined_ids *own,
                     const struct defined_ids *collectors);
/* For RECORD_FORGET. The ids can still be looked up. */
void id_map_forget(struct id_map *map, const struct id_range_record *range);

/* 0 for one that the checkpoint has not kept. The first argument is the map, for id_mapper. */
uint32_t id_map_own(void *map, enum id_space space, uint32_t id);

/*
 * The ids up to `last` that the collector may still use, as struct id_range_record in their order.
 */
GArray *id_map_list(struct id_map *map, enum id_space space, uint32_t last);
