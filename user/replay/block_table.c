#include "replay/block_table.h"

#include <glib.h>

#define FIRST_CAPACITY 16
/* Spare chains make collisions rare, but a large table cannot afford them. */
#define CHAINS_PER_ENTRY 8
#define MAX_SPARE_CHAINS (1 << 22)

/* No entry is free, or the table would not grow. */
static void resize(struct block_table *table, uint32_t capacity)
{
    size_t chains = MAX(MIN((size_t)capacity * CHAINS_PER_ENTRY, MAX_SPARE_CHAINS), capacity);
    table->capacity = capacity;
    table->entries = g_renew(struct block_entry, table->entries, capacity);
    if (chains == table->mask + 1)
        return;
    g_free(table->chains);
    table->chains = g_new0(uint32_t, chains);
    table->mask = chains - 1;
    table->shift = __builtin_clzll(table->mask);
    for (uint32_t index = 1; index < table->used; index++) {
        uint32_t *chain = block_table_chain(table, table->entries[index].address);
        table->entries[index].next = *chain;
        *chain = index;
    }
}

struct block_table *block_table_new(void)
{
    struct block_table *table = g_new0(struct block_table, 1);
    table->used = 1;
    resize(table, FIRST_CAPACITY);
    return table;
}

void block_table_free(struct block_table *table)
{
    g_free(table->entries);
    g_free(table->chains);
    g_free(table);
}

void block_table_grow(struct block_table *table)
{
    if (table->capacity > UINT32_MAX / 2)
        g_error("a process has more than %u live blocks", table->capacity);
    resize(table, 2 * table->capacity);
}

struct block *block_table_next(const struct block_table *table, size_t *position, uint64_t *address)
{
    while (++*position < table->used) {
        struct block_entry *entry = &table->entries[*position];
        if (entry->is_live) {
            *address = entry->address;
            return &entry->block;
        }
    }
    return NULL;
}
