/*
 * The live blocks of a ledger, by address. They lie side by side in one array, whose free places
 * are reused, and hash chains lead to them. So a block takes about 64 bytes, and growth copies
 * none.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct block {
    uint64_t size;
    uint64_t weight; /* the bytes that it stands for: its size, unless sampled */
    uint64_t time;
    uint64_t serial : 63;   /* how many blocks came before it: many share a time */
    uint64_t is_opaque : 1; /* its address is a handle; known only in a live replay */
    uint32_t site, thread;
};

struct block_entry {
    uint64_t address;
    uint32_t next; /* in its chain, or among the free entries; 0 ends both */
    bool is_live;
    struct block block;
};

/* Open only so that the functions for each event can be inlined. */
struct block_table {
    struct block_entry *entries; /* entry 0 is unused */
    uint32_t *chains;
    size_t mask;
    unsigned shift;
    uint32_t used, capacity, first_free;
};

struct block_table *block_table_new(void);
void block_table_free(struct block_table *table);
void block_table_grow(struct block_table *table);

/* The blocks of one page get neighbouring chains, as they tend to come and go in a row. */
static inline uint32_t *block_table_chain(const struct block_table *table, uint64_t address)
{
    uint64_t in_page = address & 0xff0;
    size_t start = ((address - in_page) * UINT64_C(0x9e3779b97f4a7c15)) >> table->shift;
    return &table->chains[(start + (in_page >> 4)) & table->mask];
}

/* The link to the block at `address`, which holds 0 if there is none. */
static inline uint32_t *block_table_link(const struct block_table *table, uint64_t address)
{
    uint32_t *link = block_table_chain(table, address);
    while (*link && table->entries[*link].address != address)
        link = &table->entries[*link].next;
    return link;
}

/* Or NULL. Blocks and links last until the next addition. */
static inline struct block *block_table_at(const struct block_table *table, const uint32_t *link)
{
    return *link ? &table->entries[*link].block : NULL;
}

static inline struct block *block_table_find(const struct block_table *table, uint64_t address)
{
    return block_table_at(table, block_table_link(table, address));
}

/* No block may be at `address`. The caller fills the new one. */
static inline struct block *block_table_add(struct block_table *table, uint64_t address)
{
    uint32_t index = table->first_free;
    if (index) {
        table->first_free = table->entries[index].next;
    } else {
        if (table->used == table->capacity)
            block_table_grow(table);
        index = table->used++;
    }
    uint32_t *chain = block_table_chain(table, address);
    struct block_entry *entry = &table->entries[index];
    entry->address = address;
    entry->next = *chain;
    entry->is_live = true;
    *chain = index;
    return &entry->block;
}

static inline void block_table_remove(struct block_table *table, uint32_t *link)
{
    uint32_t index = *link;
    struct block_entry *entry = &table->entries[index];
    *link = entry->next;
    entry->next = table->first_free;
    entry->is_live = false;
    table->first_free = index;
}

/* Start with `*position` 0; yields each block and its address, then NULL. */
struct block *block_table_next(const struct block_table *table, size_t *position,
                               uint64_t *address);
