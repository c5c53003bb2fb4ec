/* Tells whether something other than glibc serves malloc(). */
#include <string.h>

#include "snapshot/glibc/walk.h"

static const struct allocator {
    const char *name;
    const char *library;  /* how its file's name starts */
    const char *function; /* that a program has if it is linked in */
} ALLOCATORS[] = {
    {"jemalloc", "libjemalloc", "mallctl"},
    {"tcmalloc", "libtcmalloc", "tc_malloc"},
    {"mimalloc", "libmimalloc", "mi_malloc"},
    {"musl", "ld-musl", "__libc_malloc_impl"},
    {"AddressSanitizer", "libasan", "__asan_init"},
    {"ThreadSanitizer", "libtsan", "__tsan_init"},
    {"MemorySanitizer", "libclang_rt.msan", "__msan_init"},
    {"LeakSanitizer", "liblsan", "__lsan_init"},
};

struct definitions {
    bool has_malloc;
    size_t allocator; /* the first of ALLOCATORS whose function it has; or their number */
};

static void note_function(const struct elf_function *function, void *context)
{
    struct definitions *definitions = context;
    definitions->has_malloc |= !strcmp(function->name, "malloc");
    for (size_t i = 0; i < definitions->allocator; i++)
        if (function->name[0] == ALLOCATORS[i].function[0] &&
            !strcmp(function->name, ALLOCATORS[i].function))
            definitions->allocator = i;
}

static const struct definitions *definitions_of(struct module_file *file)
{
    GQuark key = g_quark_from_static_string("malloc definitions");
    struct definitions *definitions = g_datalist_id_get_data(&file->learnt, key);
    if (!definitions) {
        definitions = g_new(struct definitions, 1);
        *definitions = (struct definitions){false, G_N_ELEMENTS(ALLOCATORS)};
        elf_file_each_function(file->elf, note_function, definitions);
        g_datalist_id_set_data_full(&file->learnt, key, definitions, g_free);
    }
    return definitions;
}

/* With no arena, its user is a glibc before 2.27, or the program itself. */
static bool has_unexplained_break(const struct walk *walk)
{
    FOR_EACH_IN (const struct region, region, walk->space->regions)
        if (!strcmp(region->path, "[heap]") && region->end > walk->space->start_brk)
            return !walk->heap->damage->len;
    return false;
}

const char *other_allocator(const struct walk *walk)
{
    bool is_replaced = false;
    FOR_EACH_IN (const struct loaded_module, module, walk->space->modules) {
        for (size_t i = 0; i < G_N_ELEMENTS(ALLOCATORS); i++)
            if (g_str_has_prefix(module->file->name, ALLOCATORS[i].library) &&
                definitions_of(module->file)->has_malloc)
                return ALLOCATORS[i].name;
        const struct definitions *own = module->is_program ? definitions_of(module->file) : NULL;
        if (!own || !own->has_malloc)
            continue;
        if (own->allocator < G_N_ELEMENTS(ALLOCATORS))
            return ALLOCATORS[own->allocator].name;
        is_replaced = elf_file_has_interpreter(module->file->elf);
    }
    /* A program's own malloc() may only pass its calls on. */
    return !walk->arenas->len &&
                   (is_replaced || !walk->has_parameters || has_unexplained_break(walk))
               ? "an unknown allocator"
               : NULL;
}
