#include "binary/symbolizer.h"

#include <fcntl.h>
#include <string.h>

#include "binary/debug_files.h"
#include "binary/demangle.h"
#include "binary/dwarf_index.h"
#include "binary/function_index.h"

struct symbolizer {
    struct elf_file *given;
    struct debug_search search;
    /* The rest is made at the first lookup. */
    struct elf_file *file, *debug_file;
    bool is_loaded;
    struct function_index *functions;
    struct dwarf_index *dwarf;
};

struct symbolizer *symbolizer_new(struct elf_file *file, const struct debug_search *search)
{
    struct symbolizer *symbolizer = g_new0(struct symbolizer, 1);
    symbolizer->given = elf_file_ref(file);
    symbolizer->search = (struct debug_search){
        .root_fd = search->root_fd < 0 ? -1 : fcntl(search->root_fd, F_DUPFD_CLOEXEC, 0),
        .symbol_paths = (const char *const *)g_strdupv((char **)search->symbol_paths),
    };
    return symbolizer;
}

struct symbolizer *symbolizer_find(const char *path, const char *build_id,
                                   const struct debug_search *search, bool *mismatch)
{
    OWNED(elf_file) *file = debug_file_find_module(path, build_id, search, mismatch);
    return file ? symbolizer_new(file, search) : NULL;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    dwarf_index_free(symbolizer->dwarf);
    g_clear_pointer(&symbolizer->functions, function_index_free);
    g_clear_pointer(&symbolizer->debug_file, elf_file_unref);
    g_clear_pointer(&symbolizer->file, elf_file_unref);
    g_strfreev((char **)symbolizer->search.symbol_paths);
    close_fd(&symbolizer->search.root_fd);
    elf_file_unref(symbolizer->given);
    g_free(symbolizer);
}

static void load(struct symbolizer *symbolizer)
{
    symbolizer->is_loaded = true;
    symbolizer->file =
        elf_file_open(elf_file_fd(symbolizer->given), elf_file_path(symbolizer->given), NULL);
    if (!symbolizer->file)
        return;
    symbolizer->dwarf = dwarf_index_open(symbolizer->file, &symbolizer->search, DWARF_FOR_CODE);
    if (!symbolizer->dwarf)
        symbolizer->debug_file = debug_file_for(symbolizer->file, &symbolizer->search);
    if (symbolizer->debug_file)
        symbolizer->dwarf =
            dwarf_index_open(symbolizer->debug_file, &symbolizer->search, DWARF_FOR_CODE);
    if (!symbolizer->debug_file)
        symbolizer->debug_file = debug_file_embedded_in(symbolizer->file);
    symbolizer->functions = function_index_new(symbolizer->file, symbolizer->debug_file);
}

GArray *symbols_new(void)
{
    GArray *symbols = g_array_new(false, false, sizeof(struct source_location));
    g_array_set_clear_func(symbols, source_location_clear);
    return symbols;
}

/* The symbol table knows a function's public name, where DWARF has only the one in its source. */
static void name_outermost(GArray *symbols, const char *name)
{
    if (!symbols->len) {
        struct source_location bare = {.file = g_strdup("")};
        g_array_append_val(symbols, bare);
    }
    struct source_location *outermost =
        &g_array_index(symbols, struct source_location, symbols->len - 1);
    g_free((char *)outermost->function);
    outermost->function = g_strdup(name);
}

GArray *symbolizer_lookup(struct symbolizer *symbolizer, uint64_t address)
{
    GArray *symbols = symbols_new();
    if (elf_file_has_changed(symbolizer->given))
        return symbols;
    if (!symbolizer->is_loaded)
        load(symbolizer);
    if (symbolizer->dwarf)
        dwarf_index_lookup(symbolizer->dwarf, address, symbols);
    const char *name =
        symbolizer->functions ? function_index_name(symbolizer->functions, address) : NULL;
    if (name)
        name_outermost(symbols, name);
    return symbols;
}

const char *symbolizer_missing_file(const struct symbolizer *symbolizer)
{
    return symbolizer->dwarf ? dwarf_index_missing_file(symbolizer->dwarf) : NULL;
}

struct function_search {
    const char *name;
    char *identifier; /* its last, which a mangled name has too; that saves most demangling */
    GArray *addresses;
};

static void keep_if_meant(const struct elf_function *function, void *context)
{
    struct function_search *search = context;
    if (!strstr(function->name, search->identifier) || strstr(function->name, ".cold"))
        return;
    g_autofree char *name = name_demangle(function->name);
    bool is_meant = !strcmp(function->name, search->name) || name_means(search->name, name);
    for (guint i = 0; i < search->addresses->len; i++)
        is_meant &= g_array_index(search->addresses, uint64_t, i) != function->address;
    if (is_meant)
        g_array_append_val(search->addresses, function->address);
}

GArray *symbolizer_find_function(struct symbolizer *symbolizer, const char *name)
{
    if (!symbolizer->is_loaded)
        load(symbolizer);
    const char *end = name + strcspn(name, "(<"), *start = end;
    while (start > name && (g_ascii_isalnum(start[-1]) || start[-1] == '_'))
        start--;
    g_autofree char *identifier = g_strndup(start, strstr(name, "operator") ? 0 : end - start);
    struct function_search search = {name, identifier, g_array_new(false, false, sizeof(uint64_t))};
    if (symbolizer->file)
        elf_file_each_function(symbolizer->file, keep_if_meant, &search);
    if (symbolizer->debug_file)
        elf_file_each_function(symbolizer->debug_file, keep_if_meant, &search);
    return search.addresses;
}

GArray *symbolizer_find_line(struct symbolizer *symbolizer, const char *file, uint32_t line)
{
    if (!symbolizer->is_loaded)
        load(symbolizer);
    GArray *addresses = g_array_new(false, false, sizeof(uint64_t));
    if (symbolizer->dwarf)
        dwarf_index_find_line(symbolizer->dwarf, file, line, addresses);
    return addresses;
}
