#include "snapshot/capture/core_modules.h"

#include <string.h>

#include "base/numbers.h"
#include "binary/debug_files.h"
#include "binary/elf_layout.h"

#define DELETED " (deleted)"
/* Each takes a descriptor and a mapping. */
#define MAX_MODULES 8192

/* `first_page` is the start of the file as the core has it, which holds the headers; or NULL. */
static bool is_same_build(struct elf_file *file, void *first_page)
{
    const struct elf_file *loaded = first_page;
    /* A debug file has the build ID, but its headers say that it has no code. */
    return !loaded ||
           ((!*loaded->build_id || !strcmp(loaded->build_id, file->build_id)) &&
            loaded->entry == file->entry && loaded->segment_count == file->segment_count &&
            !memcmp(loaded->segments, file->segments, file->segment_count * sizeof(Elf64_Phdr)));
}

/* False if the core has that page, and it is not the start of an ELF file. */
static bool read_first_page(const struct core_file *core, uint64_t address, struct elf_file **file)
{
    union {
        Elf64_Ehdr header;
        uint8_t bytes[MIN_PAGE_BYTES];
    } page;
    if (core_file_read(core, address, &page, sizeof page) != sizeof page)
        return true;
    page.header.e_shoff = page.header.e_shnum = page.header.e_shstrndx = 0;
    *file = elf_file_from_memory(&page, sizeof page, "", NULL);
    return *file;
}

static char *describe_absence(const char *path, const char *build_id, bool mismatch, bool has_paths)
{
    return g_strdup_printf(
        "%s %s, so its variables have no names and its allocator, if it has one, "
        "is not read. %s the file%s%s%s.",
        path, mismatch ? "is another build than the one in the core file" : "was not found",
        has_paths ? "The given paths lack" : "Use --symbol-path to say where",
        *build_id ? " with build ID " : " that it loaded", build_id, has_paths ? "" : " is");
}

/* False if the mapping is not the start of a module. */
static bool find_module(const struct core_file *core, const struct core_mapping *mapping,
                        struct module_cache *cache, const char *const *symbol_paths,
                        struct core_module *found, GPtrArray *problems)
{
    OWNED(elf_file) *first_page = NULL;
    if (!read_first_page(core, mapping->start, &first_page))
        return false;
    size_t cut = g_str_has_suffix(mapping->path, DELETED) ? strlen(DELETED) : 0;
    g_autofree char *path = g_strndup(mapping->path, strlen(mapping->path) - cut);
    bool mismatch;
    /* With nothing to check them by, the first of the user's files would pass for every module. */
    struct debug_search search = {-1, first_page ? symbol_paths : NULL};
    OWNED(elf_file) *file =
        debug_file_find_copy(path, &search, is_same_build, first_page, &mismatch);
    if (!file && !first_page)
        return false;
    uint64_t start, end;
    elf_file_extent(file ?: first_page, &start, &end);
    uint64_t bias = mapping->start - align_down(start, core->page_bytes);
    if (align_up(end + bias, core->page_bytes) <= mapping->start)
        return false;
    *found = (struct core_module){
        .start = mapping->start,
        .end = align_up(end + bias, core->page_bytes),
        .bias = bias,
        .path = mapping->path,
        .module = file ? module_cache_add(cache, file) : NULL,
        .is_unchecked = !first_page,
    };
    if (!file)
        g_ptr_array_add(problems,
                        describe_absence(path, first_page->build_id, mismatch, symbol_paths));
    return true;
}

GArray *core_modules_find(const struct core_file *core, struct module_cache *cache,
                          const char *const *symbol_paths, GPtrArray *problems)
{
    GArray *modules = g_array_new(FALSE, FALSE, sizeof(struct core_module));
    struct core_module last = {0};
    for (guint i = 0; i + 1 < core->mappings->len && modules->len < MAX_MODULES; i++) {
        const struct core_mapping *mapping = &g_array_index(core->mappings, struct core_mapping, i);
        /* A file that is only being read has one mapping, and a loaded one has several. */
        if (!mapping->offset && mapping->start >= last.end &&
            !strcmp(mapping->path, mapping[1].path) &&
            find_module(core, mapping, cache, symbol_paths, &last, problems))
            g_array_append_val(modules, last);
    }
    return modules;
}
