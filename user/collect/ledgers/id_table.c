#include "collect/ledgers/id_table.h"

#include <stdlib.h>

struct id_table id_table_new(enum id_space space, uint32_t first)
{
    return (struct id_table){space, first - 1, g_array_new(FALSE, FALSE, sizeof(struct id_entry))};
}

void id_table_clear(struct id_table *table)
{
    g_clear_pointer(&table->entries, g_array_unref);
}

uint32_t id_table_add(struct id_table *table, struct id_entry entry)
{
    entry.id = ++table->last;
    entry.is_kept = true;
    g_array_append_val(table->entries, entry);
    return entry.id;
}

static int compare_id_to_entry(const void *key, const void *element)
{
    uint32_t id = *(const uint32_t *)key, other = ((const struct id_entry *)element)->id;
    return (id > other) - (id < other);
}

struct id_entry *id_table_find(const struct id_table *table, uint32_t id)
{
    struct id_entry *entries = (struct id_entry *)table->entries->data;
    uint32_t count = table->entries->len, age = table->last - id;
    /* Those since the last sweep have no gaps. */
    if (age < count && entries[count - 1 - age].id == id)
        return &entries[count - 1 - age];
    return count ? bsearch(&id, entries, count, sizeof *entries, compare_id_to_entry) : NULL;
}

void id_table_keep(const struct id_table *table, uint32_t id)
{
    struct id_entry *entry = id_table_find(table, id);
    if (entry)
        entry->is_kept = true;
}

void id_table_sweep(struct id_table *table, struct session_writer *writer, uint64_t time)
{
    struct id_entry *entries = (struct id_entry *)table->entries->data;
    guint count = table->entries->len, kept = 0;
    for (guint i = 0; i < count;) {
        uint32_t first = entries[i].id, run = 0;
        for (; i < count && !entries[i].is_kept && entries[i].id == first + run; i++)
            run++;
        if (run) {
            session_writer_append(writer, &(struct record){RECORD_FORGET, time,
                                                           .forget = {table->space, first, run}});
        } else {
            entries[kept] = entries[i++];
            entries[kept++].is_kept = false;
        }
    }
    g_array_set_size(table->entries, kept);
}

gboolean id_table_lacks_value(G_GNUC_UNUSED void *key, void *id, void *table)
{
    return !id_table_find(table, GPOINTER_TO_UINT(id));
}
