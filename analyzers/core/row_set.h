/* Rows that records are summed into. Each begins with its key, which must have no padding. */
#pragma once

#include <glib.h>

struct row_set {
    GPtrArray *rows; /* in the order of their first record, unless the owner sorts them */
    /* The rest is for row_set.c alone. */
    size_t row_size;
    GHashTable *index;
    struct row_entry *wanted;
};

#define ROW_SET_NEW(type) row_set_new(sizeof((type *)NULL)->key, sizeof(type))
struct row_set *row_set_new(size_t key_size, size_t row_size);
void row_set_free(void *pointer);

/* The row with the same key; or NULL. */
void *row_set_find(struct row_set *set, const void *row);
/* The same, but a copy of `row` is added if there is none. */
void *row_set_get(struct row_set *set, const void *row);
