#include "collect/probes/sites.h"

#include <string.h>

#include "code/probe_points.h"
#include "collect/probes/allocators.h"

struct search {
    struct elf_file *file;
    const struct probe_table *table;
    const struct allocators *allocators;
    bool skip_forwarders, is_sanitizer;
    GArray *candidates; /* struct elf_function */
    GArray *sites;
    uint64_t malloc_address, mi_malloc_address;
};

static bool is_library(const struct elf_file *file, const char *name)
{
    g_autofree char *base = g_path_get_basename(elf_file_path(file));
    return g_str_has_prefix(base, name) || g_str_has_prefix(elf_file_soname(file), name);
}

char *site_kernel_name(const char *symbol)
{
    size_t around = strlen(KERNEL_PREFIX KERNEL_SUFFIX);
    if (!g_str_has_prefix(symbol, KERNEL_PREFIX) || !g_str_has_suffix(symbol, KERNEL_SUFFIX) ||
        strlen(symbol) <= around)
        return NULL;
    return g_strndup(symbol + strlen(KERNEL_PREFIX), strlen(symbol) - around);
}

static const struct probe *find_probe(const struct search *search, const char *symbol)
{
    g_autofree char *kernel = site_kernel_name(symbol);
    symbol = kernel ? ANY_KERNEL : symbol;
    const GPtrArray *probes = probe_table_find(search->table, symbol);
    for (guint i = 0; probes && i < probes->len; i++) {
        const struct probe *probe = probes->pdata[i];
        if (!probe->library || is_library(search->file, probe->library))
            return probe;
    }
    return allocators_find_probe(search->allocators, symbol);
}

/* Whether probing `to` says all that probing `from`, which only jumps there, would. */
static bool covers(const struct probe_row *to, const struct probe_row *from)
{
    return to->action == from->action && to->layer == from->layer &&
           !memcmp(to->operands, from->operands, sizeof to->operands);
}

static void add_site(struct search *search, struct probe_site site)
{
    for (guint i = 0; i < search->sites->len; i++) {
        struct probe_site *known = &g_array_index(search->sites, struct probe_site, i);
        if (known->address == site.address) {
            if (site.row < known->row)
                *known = site;
            return;
        }
    }
    g_array_append_val(search->sites, site);
}

/* Most of a large library is C++, of which only the functions that a row names can matter. */
static void add_candidate(const struct elf_function *function, void *context)
{
    struct search *search = context;
    if (strncmp(function->name, "_Z", 2) != 0 || probe_table_find(search->table, function->name))
        g_array_append_val(search->candidates, *function);
}

static void consider(struct search *search, const struct elf_function *function)
{
    const struct probe *probe = find_probe(search, function->name);
    search->is_sanitizer |= !strcmp(function->name, "__sanitizer_get_allocated_size");
    if (probe && !strcmp(function->name, "malloc"))
        search->malloc_address = function->address;
    if (probe && !strcmp(probe->symbol, "mi_malloc"))
        search->mi_malloc_address = function->address;
    if (!probe || (search->skip_forwarders && (probe->traits & TRAIT_FORWARDS)))
        return;
    struct probe_site site = {function->address, function->size, function->name,
                              probe - search->table->probes};

    /* What any but libc's and the allocators' functions jump to is likely to have other callers,
     * which are not meant. */
    struct thunk thunk;
    if (probe->row.action < ACTION_DESCRIBE && !(probe->traits & TRAIT_FROM_USER) &&
        function_is_thunk(search->file, site.address, &thunk)) {
        const struct probe *target = thunk.import ? find_probe(search, thunk.import) : NULL;
        if (target && covers(&target->row, &probe->row))
            return;
        if (!thunk.import) {
            site.address = thunk.target;
            site.size = 0;
        }
    }
    add_site(search, site);
}

/* Where mimalloc supplies the standard functions, their blocks too come from its arenas. */
static void take_arena_row(const struct probe_table *table, struct probe_site *site)
{
    const struct probe *standard = &table->probes[site->row];
    if (standard->traits & (TRAIT_IN_ARENA | TRAIT_FROM_USER))
        return;
    for (unsigned row = 0; row < table->count; row++) {
        const struct probe *own = &table->probes[row];
        if (own->traits == (TRAIT_IN_ARENA | (standard->traits & TRAIT_NOTHROW)) &&
            !memcmp(&own->row, &standard->row, sizeof own->row)) {
            site->row = row;
            return;
        }
    }
}

/*
 * A sanitizer's malloc notes its caller, and judges leaks by it, so no probe may change its return
 * address. Returns whether the functions that it tells of each block are there to be probed.
 */
static bool keep_sanitizer_rows(const struct probe_table *table, GArray *sites)
{
    bool has_rows = false, had_others = false;
    for (guint i = sites->len; i-- > 0;) {
        const struct probe *probe = &table->probes[g_array_index(sites, struct probe_site, i).row];
        has_rows |= probe->traits & TRAIT_SANITIZER;
        if (row_is_block(&probe->row) && !(probe->traits & (TRAIT_SANITIZER | TRAIT_FROM_USER)) &&
            probe->row.layer == LAYER_HEAP) {
            g_array_remove_index(sites, i);
            had_others = true;
        }
    }
    return has_rows || !had_others;
}

void sites_find(struct module *module, const struct probe_table *table, uint64_t threshold)
{
    struct elf_file *file = module->file;
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(struct elf_function));
    struct search search = {
        .file = file,
        .table = table,
        .candidates = candidates,
        /* new(0) asks malloc for 1 byte, which a higher threshold leaves out either way. */
        .skip_forwarders =
            threshold > 1 && (is_library(file, "libstdc++.so") || is_library(file, "libc++")),
        .sites = g_array_new(FALSE, FALSE, sizeof(struct probe_site)),
    };
    elf_file_each_function(file, add_candidate, &search);
    OWNED(allocators) *allocators = allocators_find(file, candidates, table);
    search.allocators = allocators;
    for (guint i = 0; i < candidates->len; i++)
        consider(&search, &g_array_index(candidates, struct elf_function, i));
    module->inlined_allocator = allocators_remove_untraceable(allocators, search.sites);
    module->allocator_code = allocators_code(allocators);
    module->hides_heap = search.is_sanitizer && !keep_sanitizer_rows(table, search.sites);
    bool is_mimalloc = search.malloc_address && search.malloc_address == search.mi_malloc_address;
    for (guint i = 0; is_mimalloc && i < search.sites->len; i++)
        take_arena_row(table, &g_array_index(search.sites, struct probe_site, i));
    module->sites = search.sites;
    elf_file_drop_pages(file);
}
