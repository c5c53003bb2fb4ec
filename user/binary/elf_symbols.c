/* The symbols of elf_file.h. Dynamic ones are found as the loader finds them, without sections. */
#include <gelf.h>
#include <string.h>

#include "binary/elf_layout.h"
#include "machine/tls.h"

#define PREFETCH_DISTANCE 12

bool symbol_table_next(struct symbol_table *table, Elf64_Sym *symbol)
{
    struct cursor bytes = cursor_take(&table->symbols, sizeof *symbol);
    if (!bytes.failed)
        memcpy(symbol, bytes.next, sizeof *symbol);
    return !bytes.failed;
}

static bool is_defined(const Elf64_Sym *symbol, int type)
{
    return ELF64_ST_TYPE(symbol->st_info) == type && symbol->st_shndx != SHN_UNDEF;
}

static struct elf_function describe(struct elf_file *file, const struct symbol_table *table,
                                    const Elf64_Sym *symbol, int type)
{
    const char *name = elf_string_at(table->strings, symbol->st_name);
    const char *version = strchr(name, '@');
    if (version) {
        g_autofree char *bare = g_strndup(name, version - name);
        name = g_string_chunk_insert_const(file->names, bare);
    }
    return (struct elf_function){name, is_defined(symbol, type) ? symbol->st_value : 0,
                                 symbol->st_size, ELF64_ST_BIND(symbol->st_info) == STB_LOCAL};
}

/* The last symbol ends the chain of the highest bucket. */
static uint64_t count_by_gnu_hash(struct cursor hash)
{
    uint64_t bucket_count = cursor_unsigned(&hash, 4);
    uint64_t first_hashed = cursor_unsigned(&hash, 4);
    uint64_t filter_words = cursor_unsigned(&hash, 4);
    cursor_skip(&hash, 4 + filter_words * 8);
    struct cursor buckets = cursor_take(&hash, bucket_count * 4);
    uint64_t last = 0;
    while (cursor_left(&buckets)) {
        uint64_t first = cursor_unsigned(&buckets, 4);
        last = MAX(last, first);
    }
    if (last < first_hashed)
        return first_hashed;
    cursor_skip(&hash, (last - first_hashed) * 4);
    while (cursor_left(&hash) && !(cursor_unsigned(&hash, 4) & 1))
        last++;
    return last + 1;
}

static uint64_t count_dynamic_symbols(const struct elf_file *file)
{
    uint64_t address = elf_file_dynamic(file, DT_HASH);
    if (address) {
        struct cursor hash = elf_file_cursor(file, address);
        cursor_skip(&hash, 4);
        return cursor_unsigned(&hash, 4);
    }
    address = elf_file_dynamic(file, DT_GNU_HASH);
    return address ? count_by_gnu_hash(elf_file_cursor(file, address)) : 0;
}

/* Its symbols run on to the end of the segment. */
static struct symbol_table dynamic_table(const struct elf_file *file)
{
    return (struct symbol_table){elf_file_cursor(file, elf_file_dynamic(file, DT_SYMTAB)),
                                 elf_file_dynamic_strings(file)};
}

void elf_file_symbol_tables(struct elf_file *file,
                            struct symbol_table tables[static ELF_SYMBOL_TABLES])
{
    tables[0] = dynamic_table(file);
    tables[0].symbols =
        cursor_take(&tables[0].symbols, count_dynamic_symbols(file) * sizeof(Elf64_Sym));
    tables[1] = (struct symbol_table){0};
    Elf_Scn *section = elf_section_named(file, ".symtab");
    GElf_Shdr header;
    if (gelf_getshdr(section, &header))
        tables[1] =
            (struct symbol_table){elf_section_bytes(file, section),
                                  elf_section_bytes(file, elf_getscn(file->elf, header.sh_link))};
}

/* The names of a large table lie far apart, and waiting for each would take most of the time. */
static void prefetch_name(struct symbol_table table, int type)
{
    Elf64_Sym symbol;
    if (cursor_skip(&table.symbols, PREFETCH_DISTANCE * sizeof symbol) &&
        symbol_table_next(&table, &symbol) && is_defined(&symbol, type) &&
        cursor_skip(&table.strings, symbol.st_name))
        __builtin_prefetch(table.strings.next);
}

static void each_symbol(struct elf_file *file, int type, elf_function_visitor *visit, void *context)
{
    struct symbol_table tables[ELF_SYMBOL_TABLES];
    elf_file_symbol_tables(file, tables);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        for (Elf64_Sym symbol; symbol_table_next(&tables[i], &symbol);) {
            prefetch_name(tables[i], type);
            if (!is_defined(&symbol, type))
                continue;
            struct elf_function found = describe(file, &tables[i], &symbol, type);
            if (*found.name || type != STT_FUNC)
                visit(&found, context);
        }
    }
}

void elf_file_each_function(struct elf_file *file, elf_function_visitor *visit, void *context)
{
    each_symbol(file, STT_FUNC, visit, context);
}

void elf_file_each_variable(struct elf_file *file, elf_function_visitor *visit, void *context)
{
    each_symbol(file, STT_OBJECT, visit, context);
}

void elf_file_each_thread_local(struct elf_file *file, elf_function_visitor *visit, void *context)
{
    each_symbol(file, STT_TLS, visit, context);
}

uint64_t elf_file_variable(struct elf_file *file, const char *name)
{
    struct symbol_table tables[ELF_SYMBOL_TABLES];
    elf_file_symbol_tables(file, tables);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        for (Elf64_Sym symbol; symbol_table_next(&tables[i], &symbol);)
            if (is_defined(&symbol, STT_OBJECT) &&
                !strcmp(elf_string_at(tables[i].strings, symbol.st_name), name))
                return symbol.st_value;
    return 0;
}

/* The index of the symbol that one table of relocations binds to `slot`, or 0. */
static uint64_t bound_symbol(const struct elf_file *file, int64_t table_tag, int64_t size_tag,
                             uint64_t slot)
{
    struct cursor table = elf_file_cursor(file, elf_file_dynamic(file, table_tag));
    table = cursor_take(&table, elf_file_dynamic(file, size_tag));
    while (cursor_left(&table)) {
        struct cursor relocation = cursor_take(&table, sizeof(Elf64_Rela));
        if (cursor_unsigned(&relocation, 8) != slot)
            continue;
        uint64_t info = cursor_unsigned(&relocation, 8);
        if (ELF64_R_TYPE(info) == RELOCATION_JUMP_SLOT || ELF64_R_TYPE(info) == RELOCATION_GLOB_DAT)
            return ELF64_R_SYM(info);
    }
    return 0;
}

bool elf_file_import_at(struct elf_file *file, uint64_t slot, struct elf_function *import)
{
    uint64_t index = bound_symbol(file, DT_JMPREL, DT_PLTRELSZ, slot);
    if (!index)
        index = bound_symbol(file, DT_RELA, DT_RELASZ, slot);
    struct symbol_table table = dynamic_table(file);
    Elf64_Sym symbol;
    if (!index || !cursor_skip(&table.symbols, index * sizeof symbol) ||
        !symbol_table_next(&table, &symbol))
        return false;
    *import = describe(file, &table, &symbol, STT_FUNC);
    return *import->name != '\0';
}

static bool find_thread_local_slot(const struct elf_file *file, int64_t table_tag, int64_t size_tag,
                                   uint32_t type, uint64_t *slot, uint64_t *offset)
{
    struct cursor table = elf_file_cursor(file, elf_file_dynamic(file, table_tag));
    table = cursor_take(&table, elf_file_dynamic(file, size_tag));
    while (cursor_left(&table) >= sizeof(Elf64_Rela)) {
        *slot = cursor_unsigned(&table, 8);
        uint64_t info = cursor_unsigned(&table, 8), addend = cursor_unsigned(&table, 8);
        if (ELF64_R_TYPE(info) != type)
            continue;
        struct symbol_table symbols = dynamic_table(file);
        Elf64_Sym symbol;
        if (cursor_skip(&symbols.symbols, ELF64_R_SYM(info) * sizeof symbol) &&
            symbol_table_next(&symbols, &symbol) &&
            (!ELF64_R_SYM(info) || is_defined(&symbol, STT_TLS))) {
            *offset = symbol.st_value + addend;
            return true;
        }
    }
    return false;
}

bool elf_file_thread_local_slot(const struct elf_file *file, uint32_t type, uint64_t *slot,
                                uint64_t *offset)
{
    return find_thread_local_slot(file, DT_RELA, DT_RELASZ, type, slot, offset) ||
           (type == RELOCATION_TLS_DESCRIPTOR &&
            find_thread_local_slot(file, DT_JMPREL, DT_PLTRELSZ, type, slot, offset));
}
