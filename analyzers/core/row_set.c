#include "analyzers/core/row_set.h"

#include <string.h>

/* GHashTable gives its functions no context, so each entry has the size of its key. */
struct row_entry {
    size_t key_size;
    guint32 row[];
};

static guint hash(const void *pointer)
{
    const struct row_entry *entry = pointer;
    guint sum = 0;
    for (size_t i = 0; i < entry->key_size / sizeof *entry->row; i++)
        sum = sum * 8191 + entry->row[i];
    return sum;
}

static gboolean equal(const void *left, const void *right)
{
    const struct row_entry *a = left, *b = right;
    return !memcmp(a->row, b->row, a->key_size);
}

struct row_set *row_set_new(size_t key_size, size_t row_size)
{
    struct row_set set = {g_ptr_array_new(), row_size,
                          g_hash_table_new_full(hash, equal, g_free, NULL),
                          g_malloc(sizeof(struct row_entry) + row_size)};
    set.wanted->key_size = key_size;
    return g_memdup2(&set, sizeof set);
}

void row_set_free(void *pointer)
{
    struct row_set *set = pointer;
    g_ptr_array_unref(set->rows);
    g_hash_table_unref(set->index);
    g_free(set->wanted);
    g_free(set);
}

void *row_set_find(struct row_set *set, const void *row)
{
    memcpy(set->wanted->row, row, set->wanted->key_size);
    struct row_entry *entry = g_hash_table_lookup(set->index, set->wanted);
    return entry ? entry->row : NULL;
}

void *row_set_get(struct row_set *set, const void *row)
{
    void *found = row_set_find(set, row);
    if (found)
        return found;
    struct row_entry *entry = g_memdup2(set->wanted, sizeof *entry + set->row_size);
    memcpy(entry->row, row, set->row_size);
    g_hash_table_add(set->index, entry);
    g_ptr_array_add(set->rows, entry->row);
    return entry->row;
}
