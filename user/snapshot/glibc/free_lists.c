/* Takes out the chunks that are marked as in use but are free: those in fastbins and tcaches. */
#include <inttypes.h>

#include "base/address_map.h"
#include "snapshot/glibc/walk.h"

/* How far below the thread pointer the C library's thread-local variables are looked for. */
#define MAX_TLS_BYTES (UINT64_C(1) << 20)

/* struct tcache_perthread_struct: a count for each bin, and then the head of each. */
static const struct tcache_layout {
    uint64_t chunk_size;
    unsigned bins, count_bytes;
    bool counts_room; /* and not entries */
} TCACHE_LAYOUTS[] = {
    {MIN_TCACHE_CHUNK, SMALL_TCACHE_BINS, 1, false}, /* glibc 2.26 */
    {0x290, SMALL_TCACHE_BINS, 2, false},            /* 2.30 */
    {0x300, MAX_TCACHE_BINS, 2, true},               /* 2.42 */
};

struct free_list {
    uint64_t head;
    uint64_t link_offset; /* from what a link points at to the block */
    uint64_t chunk_size;  /* of each entry; 0 for any that is too large for the small bins */
};

/* A fastbin has no limit. After this many entries, one pass is quicker than a read for each. */
#define LONG_LIST 4096

struct entry {
    uint64_t word; /* its first */
    struct heap_block *block;
};

struct remover {
    struct walk *walk;
    GArray *found;               /* guint: indices of blocks, each of which is marked */
    struct address_map *entries; /* struct entry, for most that are in a fastbin; or NULL */
};

/* No block has a type yet, so that serves as the mark. */
#define MARKED 1

static const struct tcache_layout *tcache_layout(uint64_t chunk_size)
{
    for (size_t i = 0; i < G_N_ELEMENTS(TCACHE_LAYOUTS); i++)
        if (TCACHE_LAYOUTS[i].chunk_size == chunk_size)
            return &TCACHE_LAYOUTS[i];
    return NULL;
}

bool is_size_of_tcache(uint64_t chunk_size)
{
    return tcache_layout(chunk_size);
}

static uint64_t size_of_bin(unsigned bin)
{
    return MIN_CHUNK + bin * CHUNK_ALIGNMENT;
}

static struct heap_block *block_starting_at(const struct walk *walk, uint64_t address)
{
    struct heap_block *block = heap_block_at(walk->heap, address);
    return block && block->address == address ? block : NULL;
}

static void mark(struct remover *remover, struct heap_block *block)
{
    guint index = block - (struct heap_block *)remover->walk->heap->blocks->data;
    block->type = MARKED;
    g_array_append_val(remover->found, index);
}

static void unmark_since(struct remover *remover, guint count)
{
    for (guint i = count; i < remover->found->len; i++)
        g_array_index(remover->walk->heap->blocks, struct heap_block,
                      g_array_index(remover->found, guint, i))
            .type = 0;
    g_array_set_size(remover->found, count);
}

static uint64_t link_in(uint64_t word, uint64_t address, bool is_protected)
{
    return word ^ (is_protected ? address >> 12 : 0);
}

static void read_likely_entries(struct remover *remover, bool is_protected)
{
    struct memory_reader *reader = &remover->walk->reader;
    const GArray *blocks = remover->walk->heap->blocks;
    uint64_t lowest = g_array_index(blocks, struct heap_block, 0).address - CHUNK_HEADER;
    uint64_t highest = g_array_index(blocks, struct heap_block, blocks->len - 1).address;
    remover->entries = address_map_new_for_blocks(sizeof(struct entry));
    reader->limit = 0;
    FOR_EACH_IN (struct heap_block, block, blocks) {
        const uint64_t *word = block->size < size_of_bin(FASTBINS - 1)
                                   ? memory_reader_at(reader, block->address)
                                   : NULL;
        uint64_t link = word ? link_in(*word, block->address, is_protected) : 0;
        bool is_new;
        if (word && link >= lowest && link <= highest && link % CHUNK_ALIGNMENT == 0)
            *(struct entry *)address_map_insert(remover->entries, block->address, &is_new) =
                (struct entry){*word, block};
    }
}

static struct entry entry_at(const struct remover *remover, uint64_t address)
{
    const struct entry *known =
        remover->entries ? address_map_find(remover->entries, address) : NULL;
    return known ? *known
                 : (struct entry){address_space_word(remover->walk->space, address),
                                  block_starting_at(remover->walk, address)};
}

/* Marks entries while they are valid. `*last` becomes the last that was. */
static bool follow_links(struct remover *remover, const struct free_list *list, bool is_protected,
                         uint64_t *last)
{
    for (uint64_t link = list->head, length = 0; link; length++) {
        if (length == LONG_LIST && !remover->entries)
            read_likely_entries(remover, is_protected);
        uint64_t address = link + list->link_offset;
        struct entry entry = entry_at(remover, address);
        uint64_t size = entry.block ? entry.block->size + CHUNK_OVERHEAD : 0;
        if (!entry.block || entry.block->type == MARKED ||
            (list->chunk_size ? size != list->chunk_size : size < size_of_bin(SMALL_TCACHE_BINS)))
            return false;
        mark(remover, entry.block);
        *last = address;
        link = link_in(entry.word, address, is_protected);
    }
    return true;
}

/* Since glibc 2.32 each link is mixed with its own address. The list itself shows which it is. */
static bool follow_list(struct remover *remover, const struct free_list *list, uint64_t *last)
{
    guint before = remover->found->len;
    if (follow_links(remover, list, true, last))
        return true;
    if (remover->found->len > before + 1)
        return false;
    unmark_since(remover, before);
    return follow_links(remover, list, false, last);
}

static void note_broken_list(struct walk *walk, const char *name, uint64_t address)
{
    NOTE_DAMAGE(walk,
                "The heap is corrupt at 0x%" PRIx64
                ": a link of a %s is invalid, as after a write to a freed block",
                address, name);
}

/* Where a count is of the room that is left, all empty bins have the same, and most are empty. */
static bool has_equal_room(const uint16_t *counts, const uint64_t *heads)
{
    uint16_t room = counts[MAX_TCACHE_BINS - 1];
    for (unsigned bin = 0; bin < MAX_TCACHE_BINS; bin++)
        if (heads[bin] ? counts[bin] >= room : counts[bin] != room)
            return false;
    return room;
}

/* One that is not known to be a tcache is taken for one if it has entries, and all is in order. */
static void remove_tcache(struct remover *remover, struct heap_block *block, bool is_known)
{
    const struct tcache_layout *layout = tcache_layout(block->size + CHUNK_OVERHEAD);
    uint16_t counts[MAX_TCACHE_BINS];
    uint64_t heads[MAX_TCACHE_BINS];
    uint64_t heads_address = block->address + (uint64_t)layout->bins * layout->count_bytes;
    struct address_space *space = remover->walk->space;
    if (block->type == MARKED ||
        !address_space_read(space, block->address, counts, heads_address - block->address) ||
        !address_space_read(space, heads_address, heads, layout->bins * sizeof *heads))
        return;
    if (layout->counts_room && !is_known && !has_equal_room(counts, heads))
        return;
    is_known |= layout->counts_room;
    guint before = remover->found->len;
    mark(remover, block);
    for (unsigned bin = 0; bin < layout->bins; bin++) {
        struct free_list list = {heads[bin], 0, bin < SMALL_TCACHE_BINS ? size_of_bin(bin) : 0};
        unsigned count = layout->count_bytes == 1 ? ((uint8_t *)counts)[bin] : counts[bin];
        guint earlier = remover->found->len;
        uint64_t last = heads_address + bin * sizeof *heads;
        bool is_whole = follow_list(remover, &list, &last);
        if (is_known && !is_whole)
            note_broken_list(remover->walk, "tcache", last);
        if (!is_known && (!is_whole || remover->found->len - earlier != count)) {
            unmark_since(remover, before);
            return;
        }
    }
    if (!is_known && remover->found->len == before + 1)
        unmark_since(remover, before);
}

static struct heap_block *possible_tcache_at(const struct walk *walk, uint64_t address)
{
    struct heap_block *block = address % CHUNK_ALIGNMENT ? NULL : block_starting_at(walk, address);
    return block && is_size_of_tcache(block->size + CHUNK_OVERHEAD) ? block : NULL;
}

static bool is_arena(const struct walk *walk, uint64_t address)
{
    FOR_EACH_IN (const struct arena, arena, walk->arenas)
        if (arena->address == address)
            return true;
    return false;
}

/* How far below each thread pointer `tcache` lies, which is next to `thread_arena`; or 0. */
static uint64_t find_tcache_variable(struct walk *walk)
{
    FOR_EACH_IN (const struct stopped_thread, thread, walk->space->threads) {
        uint64_t base = thread->registers.thread_pointer & -UINT64_C(8), word;
        for (uint64_t offset = 8; offset < MAX_TLS_BYTES && walk->search_budget &&
                                  address_space_read(walk->space, base - offset, &word, 8);
             offset += 8, walk->search_budget--) {
            if (!word || !is_arena(walk, word))
                continue;
            for (uint64_t near = MAX(offset, 24) - 16; near <= offset + 16; near += 8)
                if (possible_tcache_at(walk, address_space_word(walk->space, base - near)))
                    return near;
            break;
        }
    }
    return 0;
}

static void remove_tcaches(struct remover *remover)
{
    struct walk *walk = remover->walk;
    uint64_t offset = walk->possible_tcaches->len ? find_tcache_variable(walk) : 0;
    FOR_EACH_IN (const struct stopped_thread, thread, walk->space->threads) {
        uint64_t variable = thread->registers.thread_pointer - offset;
        struct heap_block *block =
            offset ? possible_tcache_at(walk, address_space_word(walk->space, variable)) : NULL;
        if (block)
            remove_tcache(remover, block, true);
    }
    /* Of threads that were not stopped, or that fork() did not copy. */
    FOR_EACH_IN (const uint64_t, address, walk->possible_tcaches) {
        struct heap_block *block = possible_tcache_at(walk, *address);
        const struct heap_area *area = heap_area_at(walk->heap, *address);
        if (block)
            remove_tcache(remover, block,
                          walk->space->is_running && area &&
                              area->start + CHUNK_HEADER == *address);
    }
}

void free_lists_remove(struct walk *walk)
{
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(guint));
    struct remover remover = {walk, found, NULL};
    FOR_EACH_IN (const struct arena, arena, walk->arenas)
        for (unsigned bin = 0; bin < FASTBINS; bin++) {
            struct free_list list = {arena->fastbins[bin], CHUNK_HEADER, size_of_bin(bin)};
            uint64_t last = arena->address;
            if (!follow_list(&remover, &list, &last))
                note_broken_list(walk, "fastbin", last);
        }
    remove_tcaches(&remover);
    g_clear_pointer(&remover.entries, address_map_free);
    GArray *blocks = walk->heap->blocks;
    guint kept = 0;
    FOR_EACH_IN (const struct heap_block, block, blocks)
        if (block->type != MARKED)
            g_array_index(blocks, struct heap_block, kept++) = *block;
    g_array_set_size(blocks, kept);
}
