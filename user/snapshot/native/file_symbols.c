#include "snapshot/native/file_symbols.h"

#include <string.h>

#include "binary/debug_files.h"
#include "binary/elf_layout.h"

struct file_symbols {
    struct elf_file *debug_file; /* or NULL */
    GArray *tables[SYMBOL_KINDS];
};

static G_DEFINE_QUARK(file_symbols, file_symbols)

    static void free_symbols(void *pointer)
{
    struct file_symbols *symbols = pointer;
    for (int kind = 0; kind < SYMBOL_KINDS; kind++)
        g_clear_pointer(&symbols->tables[kind], g_array_unref);
    g_clear_pointer(&symbols->debug_file, elf_file_unref);
    g_free(symbols);
}

static struct file_symbols *symbols_of(struct module_file *file)
{
    struct file_symbols *symbols = g_datalist_id_get_data(&file->learnt, file_symbols_quark());
    if (symbols)
        return symbols;
    symbols = g_new0(struct file_symbols, 1);
    if (!elf_section_named(file->elf, ".debug_info"))
        symbols->debug_file =
            debug_file_for(file->elf, &file->search) ?: debug_file_embedded_in(file->elf);
    g_datalist_id_set_data_full(&file->learnt, file_symbols_quark(), symbols, free_symbols);
    return symbols;
}

struct elf_file *file_with_debug_data(struct module_file *file)
{
    return symbols_of(file)->debug_file ?: file->elf;
}

static void add_symbol(const struct elf_function *symbol, void *table)
{
    if (symbol->size && *symbol->name)
        g_array_append_vals(table, symbol, 1);
}

/* Of aliases, the most public comes last. */
static int compare_symbols(const void *first, const void *second)
{
    const struct elf_function *a = first, *b = second;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return (int)strspn(b->name, "_") - (int)strspn(a->name, "_") ?: b->is_local - a->is_local;
}

static GArray *table_of(struct module_file *file, enum symbol_kind kind)
{
    static void (*const VISIT[SYMBOL_KINDS])(struct elf_file *, elf_function_visitor *, void *) = {
        elf_file_each_variable, elf_file_each_thread_local, elf_file_each_function};
    struct file_symbols *symbols = symbols_of(file);
    if (!symbols->tables[kind]) {
        GArray *table = g_array_new(false, false, sizeof(struct elf_function));
        VISIT[kind](file->elf, add_symbol, table);
        if (symbols->debug_file)
            VISIT[kind](symbols->debug_file, add_symbol, table);
        g_array_sort(table, compare_symbols);
        symbols->tables[kind] = table;
    }
    return symbols->tables[kind];
}

const struct elf_function *file_symbol_at(struct module_file *file, enum symbol_kind kind,
                                          uint64_t address)
{
    const GArray *table = table_of(file, kind);
    const struct elf_function *symbols = (const struct elf_function *)table->data;
    guint low = 0, high = table->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (symbols[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address - symbols[low - 1].address < symbols[low - 1].size ? &symbols[low - 1]
                                                                             : NULL;
}
