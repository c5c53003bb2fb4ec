#include "process/allocator_code.h"

#include <string.h>

#include "binary/elf_layout.h"
#include "code/flow.h"
#include "process/python_allocator.h"

// clang-format off
static const char *const NAMES[] = {
    "malloc", "calloc", "realloc", "free", "memalign", "aligned_alloc", "posix_memalign", "valloc",
    "pvalloc", "malloc_trim", "mallopt",
    /* glibc's own, which are reached by a jump or at a thread's exit. */
    "__libc_malloc2", "_int_malloc", "_int_free", "_int_free_chunk", "_int_memalign",
    "_mid_memalign", "munmap_chunk", "__malloc_arena_thread_freeres",
    /* With no walker, only a block that is being moved can be misjudged. */
    "rallocx", "je_realloc", "je_rallocx", "mi_realloc", "tc_realloc",
    "PyObject_Malloc", "PyObject_Calloc", "PyObject_Realloc", "PyObject_Free",
    "PyMem_Malloc", "PyMem_Calloc", "PyMem_Realloc", "PyMem_Free",
};
// clang-format on

struct search {
    GHashTable *names;
    GArray *spans;
    uint64_t malloc_address, before_malloc;
};

static void add_span(GArray *spans, uint64_t start, uint64_t end)
{
    g_array_append_vals(spans, &(struct address_span){start, end}, 1);
}

static void add_if_named(const struct elf_function *function, void *context)
{
    struct search *search = context;
    if (!g_hash_table_contains(search->names, function->name))
        return;
    add_span(search->spans, function->address, function->address + function->size);
    if (!strcmp(function->name, "malloc"))
        search->malloc_address = function->address;
}

static void note_if_before_malloc(const struct elf_function *function, void *context)
{
    struct search *search = context;
    /* That one lies among the allocator's static functions. */
    if (!function->is_local && function->address < search->malloc_address &&
        strcmp(function->name, "__default_morecore") != 0)
        search->before_malloc = MAX(search->before_malloc, function->address + function->size);
}

/* Stripped, its static functions have no names, but they lie just before and among the others. */
static void add_glibc(struct elf_file *file, struct search *search)
{
    elf_file_each_function(file, note_if_before_malloc, search);
    uint64_t end = 0;
    for (guint i = 0; i < search->spans->len; i++)
        end = MAX(end, g_array_index(search->spans, struct address_span, i).end);
    if (search->before_malloc)
        add_span(search->spans, search->before_malloc, end);
}

static void add_pymalloc(struct elf_file *file, GArray *spans)
{
    struct python_domain domains[PYTHON_DOMAINS];
    if (!python_allocator_find(file, domains))
        return;
    uint64_t start, end;
    for (int domain = 0; domain < PYTHON_DOMAINS; domain++)
        for (int i = 0; i < PYTHON_FUNCTIONS; i++)
            if (code_bounds(file, domains[domain].functions[i], &start, &end))
                add_span(spans, start, end);
}

const GArray *allocator_code_of(const struct module *module)
{
    struct elf_file *file = module->file;
    GArray *spans = g_datalist_get_data(&file->derived, "allocator code");
    if (spans)
        return spans;
    spans = g_array_new(FALSE, FALSE, sizeof(struct address_span));
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < G_N_ELEMENTS(NAMES); i++)
        g_hash_table_add(names, (char *)NAMES[i]);
    struct search search = {.names = names, .spans = spans};
    elf_file_each_function(file, add_if_named, &search);
    if (!strcmp(elf_file_soname(file), "libc.so.6"))
        add_glibc(file, &search);
    if (module->python)
        add_pymalloc(file, spans);
    g_datalist_set_data_full(&file->derived, "allocator code", spans,
                             (GDestroyNotify)g_array_unref);
    return spans;
}
