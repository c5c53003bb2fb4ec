/* Finds main_arena and malloc's parameters in the C library's data by their contents. */
#include <inttypes.h>
#include <string.h>

#include "snapshot/glibc/walk.h"

#define BINS 127
#define NONCONTIGUOUS 2
#define MAX_ARENAS 65536
/* Initialised data that is searched, of one mapping. */
#define MAX_DATA_BYTES (UINT64_C(256) << 20)

/* struct malloc_state from its top chunk on. A lock and flags come first, and then any fastbins. */
struct malloc_state {
    uint64_t top, last_remainder;
    uint64_t bins[BINS][2];
    uint32_t binmap[4];
    uint64_t next, next_free, attached_threads, system_mem, max_system_mem;
};

/* glibc 2.43 has no fastbins. */
#define TOP_AFTER_FASTBINS (16 + 8 * FASTBINS)
#define TOP_WITHOUT_FASTBINS 8
#define FLAGS_OFFSET 4

struct mmap_counts {
    uint32_t n_mmaps, n_mmaps_max, max_n_mmaps, no_dyn_threshold;
};

/* The end of struct malloc_par. */
struct malloc_parameters {
    uint32_t counts[6]; /* struct mmap_counts is the last four, or since glibc 2.35 one earlier */
    uint64_t mmapped_mem, max_mmapped_mem, sbrk_base;
    uint64_t tcache_bins, tcache_max_bytes, tcache_count;
};

#define DEFAULT_MMAP_MAX 65536
#define MAX_TCACHE_BYTES (UINT64_C(1) << 24)

/* An empty bin points to itself, as if its two links were those of a chunk. */
static bool is_empty_bin(const uint64_t *links, uint64_t address)
{
    return links[0] == address - CHUNK_HEADER && links[1] == links[0];
}

/* No size belongs to the last bin, so it is always empty. */
#define LAST_BIN offsetof(struct malloc_state, bins[BINS - 1])

static bool read_arena(struct walk *walk, uint64_t address, struct malloc_state *state)
{
    if (!address_space_read(walk->space, address, state, sizeof *state) ||
        !is_empty_bin(state->bins[BINS - 1], address + LAST_BIN))
        return false;
    for (unsigned i = 0; i < BINS; i++)
        if (!state->bins[i][0] && !state->bins[i][1])
            return false;
    return state->top && state->next && state->system_mem <= state->max_system_mem;
}

static void add_arena(struct walk *walk, uint64_t address, uint64_t top_offset,
                      const struct malloc_state *state, bool is_main)
{
    struct arena arena = {
        .address = address,
        .end = address + top_offset + sizeof *state,
        .number = walk->arenas->len + 1,
        .is_main = is_main,
        .is_contiguous = !(address_space_word(walk->space, address + FLAGS_OFFSET) & NONCONTIGUOUS),
        .top = state->top,
        .system_bytes = state->system_mem,
    };
    if (top_offset == TOP_AFTER_FASTBINS)
        address_space_read(walk->space, address + top_offset - sizeof arena.fastbins,
                           arena.fastbins, sizeof arena.fastbins);
    g_array_append_val(walk->arenas, arena);
}

/* Any other arena follows the header of its first heap, which points to it. */
static bool is_secondary_arena(struct walk *walk, uint64_t address)
{
    return address % MIN_PAGE_BYTES &&
           address_space_word(walk->space, MIN_PAGE_FLOOR(address)) == address;
}

/* `top` is where main_arena would have that member. */
static bool add_ring(struct walk *walk, uint64_t top, uint64_t top_offset)
{
    struct malloc_state state, second;
    uint64_t main_arena = top - top_offset;
    if (!read_arena(walk, top, &state) ||
        (state.next != main_arena && !(is_secondary_arena(walk, state.next) &&
                                       read_arena(walk, state.next + top_offset, &second))))
        return false;
    add_arena(walk, main_arena, top_offset, &state, true);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (uint64_t address; (address = state.next) != main_arena;) {
        if (walk->arenas->len >= MAX_ARENAS || !g_hash_table_add(seen, (void *)address) ||
            !is_secondary_arena(walk, address) || !read_arena(walk, address + top_offset, &state)) {
            NOTE_DAMAGE(walk, "The list of malloc's arenas is corrupt at 0x%" PRIx64, address);
            break;
        }
        add_arena(walk, address, top_offset, &state, false);
    }
    return true;
}

/* In glibc 2.43 each mremap() leaves the total a few bytes too high. */
static bool are_counts(const struct mmap_counts *c, const struct malloc_parameters *p)
{
    return c->no_dyn_threshold <= 1 && c->n_mmaps <= c->max_n_mmaps &&
           c->max_n_mmaps <= p->max_mmapped_mem / MIN_PAGE_BYTES &&
           (!c->n_mmaps == !p->mmapped_mem || p->mmapped_mem % MIN_PAGE_BYTES) &&
           !c->max_n_mmaps == !p->max_mmapped_mem &&
           (p->sbrk_base || c->max_n_mmaps || c->n_mmaps_max == DEFAULT_MMAP_MAX);
}

/* If they are the parameters, this gives the number of mapped chunks. */
static bool are_parameters(const struct walk *walk, const struct malloc_parameters *p,
                           uint32_t *mapped_count)
{
    if (p->tcache_bins - 1 >= MAX_TCACHE_BINS || p->tcache_count > UINT16_MAX ||
        p->tcache_max_bytes - (p->tcache_bins - 1) * CHUNK_ALIGNMENT > MAX_TCACHE_BYTES ||
        (p->mmapped_mem | p->max_mmapped_mem) % CHUNK_ALIGNMENT ||
        p->mmapped_mem > p->max_mmapped_mem)
        return false;
    const struct region *heap = region_at(walk->space->regions, p->sbrk_base);
    if (p->sbrk_base && !(heap && heap->writable && !heap->inode))
        return false;
    for (unsigned first = 1; first <= 2; first++) {
        struct mmap_counts counts;
        memcpy(&counts, p->counts + first, sizeof counts);
        if (are_counts(&counts, p)) {
            *mapped_count = counts.n_mmaps;
            return true;
        }
    }
    return false;
}

static void search_data(struct walk *walk, const struct region *region)
{
    size_t size = MIN(region->end - region->start, MAX_DATA_BYTES);
    g_autofree uint64_t *words = g_malloc(size);
    size_t count = walk->space->class->read(walk->space, region->start, words, size) / 8;
    guint first = walk->arenas->len;
    struct malloc_parameters parameters = {0}, each;
    uint32_t mapped_count = 0;
    for (size_t i = 0; i + sizeof each / 8 <= count; i++) {
        uint64_t address = region->start + i * 8;
        if (walk->arenas->len == first && is_empty_bin(words + i, address) &&
            !is_empty_bin(words + i + 2, address + 16) &&
            !add_ring(walk, address - LAST_BIN, TOP_AFTER_FASTBINS))
            add_ring(walk, address - LAST_BIN, TOP_WITHOUT_FASTBINS);
        memcpy(&each, words + i, sizeof each);
        /* Of two that fit, the one with the default number of bins is the likelier. */
        if (parameters.tcache_bins != SMALL_TCACHE_BINS &&
            are_parameters(walk, &each, &mapped_count))
            parameters = each;
    }
    walk->has_parameters |= parameters.tcache_bins != 0;
    walk->mapped_count += mapped_count;
    walk->mapped_bytes += MIN_PAGE_FLOOR(parameters.mmapped_mem);
    if (walk->arenas->len > first)
        g_array_index(walk->arenas, struct arena, first).sbrk_base = parameters.sbrk_base;
    else if (parameters.sbrk_base && parameters.tcache_bins == SMALL_TCACHE_BINS)
        NOTE_DAMAGE(walk,
                    "malloc's main arena, in the data at 0x%" PRIx64
                    ", is corrupt or of an unknown version of glibc",
                    region->start);
}

static bool is_libc(const struct region *region)
{
    const char *slash = strrchr(region->path, '/'), *name = slash ? slash + 1 : region->path;
    return g_str_has_prefix(name, "libc.so.6") || g_str_has_prefix(name, "libc-2.");
}

/* The last chunk that begins before `end`, or the first that makes no sense. */
static uint64_t last_chunk(struct walk *walk, uint64_t chunk, uint64_t end)
{
    for (;;) {
        uint64_t size = address_space_word(walk->space, chunk + 8) & ~CHUNK_FLAGS;
        if (size < MIN_CHUNK || size % CHUNK_ALIGNMENT || size >= end - chunk)
            return chunk;
        chunk += size;
    }
}

/* A core file that is cut off has the heaps, but not the library's data, which lies above them. */
static void recover_arenas(struct walk *walk)
{
    FOR_EACH_IN (const struct region, region, walk->space->regions) {
        struct malloc_state state;
        uint64_t address = region->inode ? 0 : address_space_word(walk->space, region->start);
        if (!strcmp(region->path, "[heap]") && !walk->arenas->len) {
            uint64_t base = MAX(region->start, walk->space->start_brk);
            struct arena arena = {.number = 1,
                                  .is_main = true,
                                  .is_contiguous = true,
                                  .top = last_chunk(walk, base, region->end),
                                  .system_bytes = region->end - base,
                                  .sbrk_base = base};
            g_array_append_val(walk->arenas, arena);
        } else if (MIN_PAGE_FLOOR(address) == region->start) {
            if (read_arena(walk, address + TOP_AFTER_FASTBINS, &state))
                add_arena(walk, address, TOP_AFTER_FASTBINS, &state, false);
            else if (read_arena(walk, address + TOP_WITHOUT_FASTBINS, &state))
                add_arena(walk, address, TOP_WITHOUT_FASTBINS, &state, false);
        }
    }
}

void arenas_find(struct walk *walk)
{
    bool has_libc = false;
    FOR_EACH_IN (const struct region, region, walk->space->regions)
        has_libc |= is_libc(region);
    /* dlmopen() loads more copies of the library. A static program has its own. */
    FOR_EACH_IN (const struct region, region, walk->space->regions)
        if (region->writable && !region->shared && region->inode &&
            (has_libc ? is_libc(region) : !walk->arenas->len))
            search_data(walk, region);
    if (walk->space->is_cut_off && !walk->arenas->len)
        recover_arenas(walk);
}
