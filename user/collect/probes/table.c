#include "collect/probes/table.h"

#include <string.h>

#include "collect/probes/spec.h"
#include "session/layers.h"

#define MAX_USER_PROBES 256

#define LIST_ADDRESS(name) &name##_PROBES,
static const struct probe_list *const BUILT_IN[] = {PROBE_LISTS(LIST_ADDRESS)};
/* Those of glibc, jemalloc and tcmalloc. allocators.h finds the ones that a build has chosen. */
static const char *const ALLOCATOR_PREFIXES[] = {"__libc_", "je_", "tc_"};
static const char *const PER_THREAD_SUFFIXES[] = {"_ptsz", "_ptds", "_spt"};

/* A large library has a million functions, with names of hundreds of bytes. */
static unsigned hash_start(const char *symbol)
{
    uint64_t words[2] = {0};
    size_t length = strnlen(symbol, sizeof words);
    if (length < sizeof words)
        memcpy(words, symbol, length);
    else
        memcpy(words, symbol, sizeof words);
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    return ((words[0] * odd + words[1]) * odd >> 48) % NAME_STARTS;
}

const GPtrArray *probe_table_find(const struct probe_table *table, const char *symbol)
{
    return table->has_start[hash_start(symbol)] ? g_hash_table_lookup(table->by_symbol, symbol)
                                                : NULL;
}

static void add_name(struct probe_table *table, const char *symbol, struct probe *probe)
{
    GPtrArray *probes = g_hash_table_lookup(table->by_symbol, symbol);
    if (!probes) {
        probes = g_ptr_array_new();
        g_hash_table_insert(table->by_symbol, g_strdup(symbol), probes);
    }
    g_ptr_array_add(probes, probe);
    table->has_start[hash_start(symbol)] = true;
}

static struct probe *add(struct probe_table *table, const struct probe *original)
{
    g_assert(table->count < MAX_PROBE_ROWS);
    struct probe *probe = &table->probes[table->count++];
    *probe = *original;
    if (probe->symbol)
        add_name(table, probe->symbol, probe);
    for (size_t i = 0; (probe->traits & TRAIT_PREFIXED) && i < G_N_ELEMENTS(ALLOCATOR_PREFIXES);
         i++) {
        g_autofree char *name = g_strconcat(ALLOCATOR_PREFIXES[i], probe->symbol, NULL);
        add_name(table, name, probe);
    }
    for (size_t i = 0; (probe->traits & TRAIT_PER_THREAD) && i < G_N_ELEMENTS(PER_THREAD_SUFFIXES);
         i++) {
        g_autofree char *name = g_strconcat(probe->symbol, PER_THREAD_SUFFIXES[i], NULL);
        add_name(table, name, probe);
    }
    return probe;
}

static bool has_throwing_allocator(const struct probe_table *table)
{
    for (unsigned i = 0; i < table->count; i++)
        if (row_is_block(&table->probes[i].row) && (table->probes[i].row.flags & PROBE_THROWS))
            return true;
    return false;
}

static void add_if_needed(struct probe_table *table, const struct probe *original,
                          const struct collect_options *options)
{
    bool accesses = options->events & EVENTS_ACCESS;
    if (((original->traits & TRAIT_FOR_LAUNCHES) && !(options->events & EVENTS_LAUNCH)) ||
        ((original->traits & TRAIT_FOR_ACCESSES) && !accesses) ||
        ((original->traits & TRAIT_FOR_TRAPS) && !options->traces_access) ||
        ((original->traits & TRAIT_FOR_THROWS) && !has_throwing_allocator(table)) ||
        ((original->traits & TRAIT_AFTER_ATTACH) && !options->pid))
        return;
    struct probe *probe = add(table, original);
    /* A kernel's parameters tell only what it touches. */
    if (!accesses && probe->row.copies[0].kind == COPY_POINTED)
        memset(probe->row.copies, 0, sizeof probe->row.copies);
}

static bool add_spec(struct probe_table *table, const char *spec, unsigned layers, GError **error)
{
    struct probe probe;
    if (table->count == MAX_USER_PROBES)
        return failure(error, "at most %d probes can be given", MAX_USER_PROBES);
    if (!probe_spec_parse(spec, table->strings, &probe, error))
        return false;
    if (probe.row.layer != LAYER_UNSAID && !(layers & 1U << probe.row.layer))
        return failure(error, "its layer, %s, is not among --layers", layer_name(probe.row.layer));
    add(table, &probe);
    return true;
}

/* `free:...` need not repeat the layer, when all of the user's allocators have the same one. */
static void share_layer_with_releases(struct probe_table *table)
{
    unsigned layers = 0;
    for (unsigned i = 0; i < table->count; i++)
        if (table->probes[i].row.action == ACTION_ALLOCATE)
            layers |= 1U << table->probes[i].row.layer;
    for (unsigned i = 0; i < table->count; i++) {
        struct probe_row *row = &table->probes[i].row;
        if (row->layer == LAYER_UNSAID)
            row->layer = __builtin_popcount(layers) == 1 ? __builtin_ctz(layers) : LAYER_HEAP;
    }
}

struct probe_table *probe_table_new(const struct collect_options *options, GError **error)
{
    OWNED(probe_table) *table = g_new(struct probe_table, 1);
    *table = (struct probe_table){
        .probes = g_new0(struct probe, MAX_PROBE_ROWS),
        .by_symbol = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                           (GDestroyNotify)g_ptr_array_unref),
        .strings = g_string_chunk_new(256),
    };
    for (char **spec = options->probes; spec && *spec; spec++) {
        if (!add_spec(table, *spec, options->layers, error)) {
            g_prefix_error(error, "--probe '%s': ", *spec);
            return NULL;
        }
    }
    share_layer_with_releases(table);
    for (size_t list = 0; list < G_N_ELEMENTS(BUILT_IN); list++)
        for (size_t i = 0; (BUILT_IN[list]->layers & options->layers) && i < BUILT_IN[list]->count;
             i++)
            add_if_needed(table, &BUILT_IN[list]->probes[i], options);
    return g_steal_pointer(&table);
}

void probe_table_free(struct probe_table *table)
{
    g_free(table->probes);
    g_hash_table_unref(table->by_symbol);
    g_string_chunk_free(table->strings);
    g_free(table);
}
