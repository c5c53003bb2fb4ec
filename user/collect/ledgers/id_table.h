/*
 * The ids of one kind that the collector may still use. They only rise, so what is needed again
 * after a sweep is defined again under a new one.
 */
#pragma once

#include "session/writer.h"

struct id_entry {
    uint32_t id;
    uint32_t refers_to[2]; /* other ids; these and `owner` are for the table's user */
    uint8_t owner;
    bool is_kept; /* by the next sweep; a new one is */
};

struct id_table {
    enum id_space space;
    uint32_t last;
    GArray *entries; /* in rising order */
};

struct id_table id_table_new(enum id_space space, uint32_t first);
void id_table_clear(struct id_table *table);

/* Gives `entry` the next id, and returns that. */
uint32_t id_table_add(struct id_table *table, struct id_entry entry);
/* NULL if it is forgotten, or was never given. It lasts until the table changes. */
struct id_entry *id_table_find(const struct id_table *table, uint32_t id);
/* Any number is allowed. */
void id_table_keep(const struct id_table *table, uint32_t id);
/* Forgets those that were not kept since the last sweep, and tells the session. */
void id_table_sweep(struct id_table *table, struct session_writer *writer, uint64_t time);
/* For a GHRFunc on a hash table whose values are ids of `table`. */
gboolean id_table_lacks_value(void *key, void *id, void *table);
