/* Finds main_arena and malloc's parameters in the C library's data by their contents. */
#include <inttypes.h>
#include <string.h>

#include "machine/constants.h"
#include "snapshot/glibc/walk.h"

#define BINS 127
#define NONCONTIGUOUS 2
#define MAX_ARENAS 65536
/* Initialised data that is searched, of one mapping. */
#define MAX_DATA_BYTES (UINT64_C(256) << 20)

struct malloc_state {
    uint32_t mutex, flags;
    uint64_t have_fastchunks;
    uint64_t fastbins[FASTBINS];
    uint64_t top, last_remainder;
    uint64_t bins[BINS][2];
    uint32_t binmap[4];
    uint64_t next, next_free, attached_threads, system_mem, max_system_mem;
};

/* The part of struct malloc_par that all versions have in common. */
struct malloc_parameters {
    uint32_t n_mmaps, n_mmaps_max, max_n_mmaps, no_dyn_threshold;
    uint64_t mmapped_mem, max_mmapped_mem, sbrk_base;
    uint64_t tcache_bins, tcache_max_bytes, tcache_count;
};

#define DEFAULT_MMAP_MAX 65536
#define MAX_TCACHE_BINS 76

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

static void add_arena(struct walk *walk, uint64_t address, const struct malloc_state *state,
                      bool is_main)
{
    struct arena arena = {
        .address = address,
        .end = address + sizeof *state,
        .number = walk->arenas->len + 1,
        .is_main = is_main,
        .is_contiguous = !(state->flags & NONCONTIGUOUS),
        .top = state->top,
        .system_bytes = state->system_mem,
    };
    memcpy(arena.fastbins, state->fastbins, sizeof arena.fastbins);
    g_array_append_val(walk->arenas, arena);
}

/* Any other arena follows the header of its first heap, which points to it. */
static bool is_secondary_arena(struct walk *walk, uint64_t address)
{
    return address % PAGE_BYTES && address_space_word(walk->space, PAGE_FLOOR(address)) == address;
}

static bool add_ring(struct walk *walk, uint64_t main_arena)
{
    struct malloc_state state;
    if (!read_arena(walk, main_arena, &state) ||
        (state.next != main_arena && !is_secondary_arena(walk, state.next)))
        return false;
    add_arena(walk, main_arena, &state, true);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (uint64_t address; (address = state.next) != main_arena;) {
        if (walk->arenas->len >= MAX_ARENAS || !g_hash_table_add(seen, (void *)address) ||
            !is_secondary_arena(walk, address) || !read_arena(walk, address, &state)) {
            NOTE_DAMAGE(walk, "The list of malloc's arenas is corrupt at 0x%" PRIx64, address);
            break;
        }
        add_arena(walk, address, &state, false);
    }
    return true;
}

static bool are_parameters(const struct walk *walk, const struct malloc_parameters *p)
{
    if (p->tcache_bins - 1 >= MAX_TCACHE_BINS || p->no_dyn_threshold > 1 ||
        p->tcache_max_bytes < (p->tcache_bins - 1) * CHUNK_ALIGNMENT ||
        p->tcache_count > UINT16_MAX || (p->mmapped_mem | p->max_mmapped_mem) % PAGE_BYTES ||
        p->n_mmaps > p->mmapped_mem / PAGE_BYTES + 1 || !p->max_n_mmaps != !p->max_mmapped_mem)
        return false;
    const struct region *first = region_at(walk->space->regions, p->sbrk_base);
    return p->sbrk_base ? first && first->writable
                        : p->n_mmaps_max == DEFAULT_MMAP_MAX || p->max_n_mmaps;
}

static void search_data(struct walk *walk, const struct region *region)
{
    size_t size = MIN(region->end - region->start, MAX_DATA_BYTES);
    g_autofree uint64_t *words = g_malloc(size);
    size_t count = walk->space->class->read(walk->space, region->start, words, size) / 8;
    guint first = walk->arenas->len;
    struct malloc_parameters parameters = {0}, each;
    bool has_parameters = false;
    for (size_t i = 0; i + sizeof each / 8 <= count; i++) {
        uint64_t address = region->start + i * 8;
        if (walk->arenas->len == first && is_empty_bin(words + i, address) &&
            !is_empty_bin(words + i + 2, address + 16))
            add_ring(walk, address - LAST_BIN);
        memcpy(&each, words + i, sizeof each);
        if ((!has_parameters || (!parameters.sbrk_base && each.sbrk_base)) &&
            are_parameters(walk, &each)) {
            parameters = each;
            has_parameters = true;
        }
    }
    walk->has_parameters |= has_parameters;
    walk->mapped_count += parameters.n_mmaps;
    walk->mapped_bytes += parameters.mmapped_mem;
    if (walk->arenas->len > first)
        g_array_index(walk->arenas, struct arena, first).sbrk_base = parameters.sbrk_base;
    else if (parameters.sbrk_base)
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
}
