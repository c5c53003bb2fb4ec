#include "collect/probes/allocators.h"

#include <string.h>

#include "abi/control.h"
#include "base/address_set.h"
#include "code/branches.h"
#include "code/flow.h"
#include "collect/probes/sites.h"

#define MIN_TELLING_NAMES 2
#define MAX_PREFIXES 8

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

struct family {
    const char *name;
    /* Functions and variables that no other library is likely to have, after the prefix. */
    const char *const *telling_names;
    const char *entry_points; /* how their names begin, after the prefix */
    /* A name that holds this, at its start or after an underscore, is of the allocator's code. */
    const char *namespace;
    const char *const *other_code; /* how the names of the rest begin */
    /* What only the entry points call, and so what an inlined one calls; with wildcards. */
    const char *const *slow_paths;
};

enum {
    JEMALLOC,
    MIMALLOC,
    FAMILY_COUNT
};

static const struct family FAMILIES[] = {
    [JEMALLOC] = {"jemalloc",
                  NAMES("mallocx", "rallocx", "xallocx", "dallocx", "sdallocx", "nallocx",
                        "mallctl", "malloc_stats_print", "malloc_conf", "malloc_message"),
                  "", "je_",
                  NAMES("pages_map", "os_pages_", "_Z13fallback_impl", "_Z15fallbackNewImpl"),
                  NAMES("*je_malloc_default", "*je_free_default", "*je_sdallocx_*",
                        "*je_*alloc_internal")},
    [MIMALLOC] = {"mimalloc",
                  NAMES("mi_malloc_aligned", "mi_zalloc_aligned", "mi_realloc_aligned",
                        "mi_heap_malloc", "mi_collect", "mi_good_size", "mi_option_get",
                        "mi_process_init", "mi_thread_init", "_mi_malloc_generic"),
                  "mi_", "mi_", NAMES("unix_mmap"),
                  NAMES("*mi_free_generic*", "*mi_free_block*", "*_mi_malloc_generic",
                        "*_mi_page_malloc*", "*mi_*heap_*alloc_zero*")},
};

static const char *const *const LIBRARIES = NAMES("libjemalloc*", "libmimalloc*", "libtcmalloc*");

struct allocator {
    const struct family *family;
    const struct probe_table *table;
    GHashTable *candidates; /* from a prefix to a mask of its telling names */
    GPtrArray *prefixes;    /* empty if the file has no such allocator, or it is not traced */
};

struct allocators {
    struct elf_file *file;
    struct allocator of[FAMILY_COUNT];
    bool is_library, is_python;
};

static bool matches_any(const char *const *patterns, const char *name)
{
    while (*patterns && !g_pattern_match_simple(*patterns, name))
        patterns++;
    return *patterns;
}

static void count_telling_name(struct allocator *allocator, const char *name, size_t length)
{
    const char *const *names = allocator->family->telling_names;
    for (unsigned i = 0; names[i]; i++) {
        size_t rest = strlen(names[i]);
        if (rest > length || memcmp(name + length - rest, names[i], rest) != 0)
            continue;
        g_autofree char *prefix = g_strndup(name, length - rest);
        unsigned before = GPOINTER_TO_UINT(g_hash_table_lookup(allocator->candidates, prefix));
        unsigned mask = before | 1U << i;
        if (mask != before && __builtin_popcount(mask) == MIN_TELLING_NAMES &&
            allocator->prefixes->len < MAX_PREFIXES)
            g_ptr_array_add(allocator->prefixes, g_strdup(prefix));
        g_hash_table_insert(allocator->candidates, g_steal_pointer(&prefix),
                            GUINT_TO_POINTER(mask));
    }
}

static void read_name(const struct elf_function *symbol, void *context)
{
    struct allocators *allocators = context;
    const char *name = symbol->name;
    allocators->is_python |= g_str_has_prefix(name, "_PyObject_MiFree");
    /* Every telling name holds one of these, and most other names do not. */
    if (g_str_has_prefix(name, "_Z") || (!strstr(name, "all") && !strstr(name, "mi_")))
        return;
    for (int i = 0; i < FAMILY_COUNT; i++)
        count_telling_name(&allocators->of[i], name, strlen(name));
}

struct allocators *allocators_find(struct elf_file *file, const GArray *functions,
                                   const struct probe_table *table)
{
    struct allocators *allocators = g_new0(struct allocators, 1);
    allocators->file = file;
    allocators->is_library = matches_any(LIBRARIES, elf_file_soname(file));
    for (int i = 0; i < FAMILY_COUNT; i++)
        allocators->of[i] = (struct allocator){
            &FAMILIES[i], table, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
            g_ptr_array_new_with_free_func(g_free)};
    for (guint i = 0; i < functions->len; i++)
        read_name(&g_array_index(functions, struct elf_function, i), allocators);
    elf_file_each_variable(file, read_name, allocators);
    return allocators;
}

void allocators_free(struct allocators *allocators)
{
    for (int i = 0; i < FAMILY_COUNT; i++) {
        g_hash_table_unref(allocators->of[i].candidates);
        g_ptr_array_unref(allocators->of[i].prefixes);
    }
    g_free(allocators);
}

static const struct probe *find_entry_point(const struct allocator *allocator, const char *symbol)
{
    const char *start = allocator->family->entry_points;
    for (guint i = 0; i < allocator->prefixes->len; i++) {
        const char *prefix = allocator->prefixes->pdata[i];
        if (!g_str_has_prefix(symbol, prefix) || !g_str_has_prefix(symbol + strlen(prefix), start))
            continue;
        const GPtrArray *probes =
            g_hash_table_lookup(allocator->table->by_symbol, symbol + strlen(prefix));
        /* The user's rows come before the built-in one. */
        const struct probe *probe = probes ? probes->pdata[probes->len - 1] : NULL;
        if (probe && (*start ? !(probe->traits & TRAIT_FROM_USER) : probe->traits & TRAIT_PREFIXED))
            return probe;
    }
    return NULL;
}

const struct probe *allocators_find_probe(const struct allocators *allocators, const char *symbol)
{
    return find_entry_point(&allocators->of[JEMALLOC], symbol)
               ?: find_entry_point(&allocators->of[MIMALLOC], symbol);
}

static bool is_own_name(const struct allocator *allocator, const char *name)
{
    const struct family *family = allocator->family;
    for (guint i = 0; i < allocator->prefixes->len; i++) {
        const char *prefix = allocator->prefixes->pdata[i];
        if (g_str_has_prefix(name, prefix) &&
            g_str_has_prefix(name + strlen(prefix), family->namespace))
            return true;
    }
    for (const char *at = name; (at = strstr(at, family->namespace)); at++)
        if (at == name || at[-1] == '_')
            return true;
    for (const char *const *start = family->other_code; *start; start++)
        if (g_str_has_prefix(name, *start))
            return true;
    return false;
}

/* The search for calls that enter an allocator behind its entry points. */
struct bypass_search {
    struct elf_file *file;
    const struct allocator *allocator;
    struct address_set *seen; /* at first, the functions that are probed or the allocator's own */
    struct address_set *slow_paths;
    /* Where a release jumps when its fast path fails. It stands in for them in a stripped file. */
    struct address_set *nameless_paths;
    bool allocates, releases; /* it has an entry point that does */
    bool has_paths, is_bypassed;
};

/* The compiler names the parts and special versions of a function like free.part.0. */
static void classify_function(const struct elf_function *function, void *context)
{
    struct bypass_search *search = context;
    const struct allocator *allocator = search->allocator;
    const char *suffix = strchr(function->name, '.');
    g_autofree char *copy = suffix ? g_strndup(function->name, suffix - function->name) : NULL;
    const char *stem = copy ?: function->name;
    const struct probe *entry_point = find_entry_point(allocator, stem);
    address_set_remove(search->nameless_paths, function->address);
    if (!entry_point && !is_own_name(allocator, stem))
        return;
    address_set_add(search->seen, function->address);
    search->allocates |= entry_point && !suffix && entry_point->row.action == ACTION_ALLOCATE;
    search->releases |= entry_point && !suffix && entry_point->row.action == ACTION_RELEASE;
    if (entry_point ? suffix && row_is_block(&entry_point->row)
                    : matches_any(allocator->family->slow_paths, stem))
        search->has_paths |= address_set_add(search->slow_paths, function->address);
}

static void add_jump_targets(struct bypass_search *search, uint64_t address)
{
    uint64_t start, end, target_start, target_end;
    if (!code_bounds(search->file, address, &start, &end))
        return;
    struct branch_search branches = branch_search_begin(search->file, start, end - start);
    struct elf_function import;
    for (struct branch jump; branch_search_next(&branches, &jump);)
        if (!jump.is_call && (jump.target < start || jump.target >= end) &&
            elf_file_bytes(search->file, jump.target, &(size_t){0}) &&
            !code_jumps_to_import(search->file, jump.target, &import) &&
            code_bounds(search->file, jump.target, &target_start, &target_end) &&
            target_start == jump.target)
            search->has_paths |= address_set_add(search->nameless_paths, jump.target);
}

static void search_function(const struct elf_function *function, void *context)
{
    struct bypass_search *search = context;
    /* A function can have several symbols. */
    if (search->is_bypassed || !address_set_add(search->seen, function->address))
        return;
    struct branch_search branches =
        branch_search_begin(search->file, function->address, function->size);
    for (struct branch branch; branch_search_next(&branches, &branch);)
        search->is_bypassed |= address_set_contains(search->slow_paths, branch.target) ||
                               address_set_contains(search->nameless_paths, branch.target);
}

static bool is_heap_row(const struct probe *probe)
{
    return row_is_block(&probe->row) && probe->row.layer == LAYER_HEAP &&
           !(probe->traits & TRAIT_FROM_USER);
}

static bool is_bypassed(struct elf_file *file, const struct allocator *allocator,
                        const GArray *sites)
{
    OWNED(address_set) *seen = address_set_new();
    OWNED(address_set) *slow_paths = address_set_new();
    OWNED(address_set) *nameless_paths = address_set_new();
    struct bypass_search search = {file, allocator, seen, slow_paths,
                                   .nameless_paths = nameless_paths};
    for (guint i = 0; i < sites->len; i++) {
        const struct probe_site *site = &g_array_index(sites, struct probe_site, i);
        const struct probe *probe = &allocator->table->probes[site->row];
        if (!is_heap_row(probe))
            continue;
        address_set_add(seen, site->address);
        if (probe->row.action == ACTION_RELEASE && find_entry_point(allocator, site->symbol))
            add_jump_targets(&search, site->address);
    }
    for (guint i = 0; i < sites->len; i++)
        address_set_remove(nameless_paths, g_array_index(sites, struct probe_site, i).address);
    elf_file_each_function(file, classify_function, &search);
    if (search.allocates && !search.releases)
        return true;
    if (search.has_paths)
        elf_file_each_function(file, search_function, &search);
    return search.is_bypassed;
}

/* The file's own malloc or operator new may stand on it, so only another allocator's sites stay. */
static void remove_allocator(struct allocators *allocators, struct allocator *allocator,
                             GArray *sites, bool with_wrappers)
{
    for (guint i = sites->len; i-- > 0;) {
        const struct probe_site *site = &g_array_index(sites, struct probe_site, i);
        const struct probe *probe = &allocator->table->probes[site->row];
        bool is_wrapper = is_heap_row(probe) && !allocators_find_probe(allocators, site->symbol);
        if (!(probe->traits & TRAIT_FROM_USER) &&
            (find_entry_point(allocator, site->symbol) || (with_wrappers && is_wrapper)))
            g_array_remove_index(sites, i);
    }
    g_ptr_array_set_size(allocator->prefixes, 0);
}

const char *allocators_remove_untraceable(struct allocators *allocators, GArray *sites)
{
    if (allocators->is_python)
        remove_allocator(allocators, &allocators->of[MIMALLOC], sites, false);
    const char *name = NULL;
    for (int i = 0; i < FAMILY_COUNT && !allocators->is_library; i++) {
        struct allocator *allocator = &allocators->of[i];
        if (allocator->prefixes->len && is_bypassed(allocators->file, allocator, sites)) {
            remove_allocator(allocators, allocator, sites, true);
            name = allocator->family->name;
        }
    }
    return name;
}

struct code_search {
    const struct allocator *allocator;
    GArray *spans;
};

static void add_own_function(const struct elf_function *function, void *context)
{
    struct code_search *search = context;
    struct address_span span = {function->address, function->address + function->size};
    if (is_own_name(search->allocator, function->name))
        g_array_append_val(search->spans, span);
}

GArray *allocators_code(const struct allocators *allocators)
{
    GArray *spans = g_array_new(FALSE, FALSE, sizeof(struct address_span));
    if (allocators->is_library)
        return g_array_append_vals(spans, &(struct address_span){0, UINT64_MAX}, 1);
    for (int i = 0; i < FAMILY_COUNT; i++)
        if (allocators->of[i].prefixes->len)
            elf_file_each_function(allocators->file, add_own_function,
                                   &(struct code_search){&allocators->of[i], spans});
    return spans;
}
