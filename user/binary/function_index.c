#include "binary/function_index.h"

#include <string.h>

#include "binary/demangle.h"
#include "binary/elf_layout.h"
#include "binary/intervals.h"

#define FIRST_READ 512
#define RADIX_BITS 11

struct name_table {
    const struct elf_file *file;
    struct cursor strings;
};

struct alias {
    uint32_t name; /* its offset in the table's strings */
    uint8_t table;
    bool is_local;
    bool is_last; /* of its function's */
};

struct symbol {
    uint64_t address, size;
    struct alias alias;
};

struct function_index {
    struct name_table tables[2 * ELF_SYMBOL_TABLES];
    unsigned table_count;
    GArray *aliases;
    struct intervals *ranges; /* each has the number of its first alias */
    GHashTable *names;        /* by that number: most functions have several frames */
};

static void add_symbols(struct function_index *index, struct elf_file *file, GArray *symbols)
{
    struct symbol_table tables[ELF_SYMBOL_TABLES];
    elf_file_symbol_tables(file, tables);
    for (struct symbol_table *table = tables; table < tables + ELF_SYMBOL_TABLES; table++) {
        /* The last text must end, and then all do. */
        size_t text_bytes = cursor_left(&table->strings);
        if (!text_bytes || table->strings.end[-1])
            continue;
        for (Elf64_Sym entry; symbol_table_next(table, &entry);) {
            if (ELF64_ST_TYPE(entry.st_info) != STT_FUNC || entry.st_shndx == SHN_UNDEF ||
                !entry.st_size || !entry.st_name || entry.st_name >= text_bytes)
                continue;
            struct symbol symbol = {entry.st_value,
                                    entry.st_size,
                                    {entry.st_name, index->table_count,
                                     .is_local = ELF64_ST_BIND(entry.st_info) == STB_LOCAL}};
            g_array_append_val(symbols, symbol);
        }
        index->tables[index->table_count++] = (struct name_table){file, table->strings};
    }
    elf_file_drop_pages(file);
}

/* A radix sort, which keeps the order of aliases. Takes `symbols`, and returns those sorted. */
static struct symbol *sort_by_address(struct symbol *symbols, size_t count)
{
    uint64_t varying = 0, mask = (1 << RADIX_BITS) - 1;
    for (size_t i = 0; i < count; i++)
        varying |= symbols[i].address ^ symbols[0].address;
    g_autofree struct symbol *spare = g_new(struct symbol, count);
    for (unsigned shift = 0; shift < 64 && varying >> shift; shift += RADIX_BITS) {
        size_t places[(1 << RADIX_BITS) + 1] = {0};
        for (size_t i = 0; i < count; i++)
            places[(symbols[i].address >> shift & mask) + 1]++;
        for (size_t digit = 0; digit < mask; digit++)
            places[digit + 1] += places[digit];
        for (size_t i = 0; i < count; i++)
            spare[places[symbols[i].address >> shift & mask]++] = symbols[i];
        struct symbol *sorted = spare;
        spare = symbols;
        symbols = sorted;
    }
    return symbols;
}

/* Without its @version. Not through the mapping, where each name would bring in many pages. */
static char *read_name(const struct function_index *index, struct alias alias)
{
    const struct name_table *table = &index->tables[alias.table];
    off_t offset = table->strings.next - table->file->image + alias.name;
    size_t most = cursor_left(&table->strings) - alias.name;
    char *name = NULL;
    for (size_t size = MIN(FIRST_READ, most);; size = MIN(4 * size, most)) {
        name = g_realloc(name, size + 1);
        ssize_t count = TEMP_FAILURE_RETRY(pread(table->file->fd, name, size, offset));
        name[MAX(count, 0)] = '\0';
        size_t length = strcspn(name, "@");
        name[length] = '\0';
        if (length < size || size == most)
            return name;
    }
}

/* Lower is more public: strdup, __strdup, then the local __GI___strdup; fopen, then fopen64. */
static uint64_t obscurity(const char *name, bool is_local)
{
    return *name ? (uint64_t)is_local << 63 | (uint64_t)strspn(name, "_") << 32 | strlen(name)
                 : UINT64_MAX;
}

/* The number of the most public alias from `first` on. Free `*best_name`, which may be NULL. */
static uint32_t choose_alias(const struct function_index *index, uint32_t first, char **best_name)
{
    const struct alias *aliases = (struct alias *)index->aliases->data;
    uint32_t best = first, number = first;
    uint64_t least = UINT64_MAX;
    *best_name = NULL;
    do {
        g_autofree char *name = read_name(index, aliases[number]);
        if (obscurity(name, aliases[number].is_local) < least) {
            least = obscurity(name, aliases[number].is_local);
            best = number;
            g_free(*best_name);
            *best_name = g_steal_pointer(&name);
        }
    } while (!aliases[number++].is_last);
    return best;
}

static void add_functions(struct function_index *index, const struct symbol *symbols, guint count)
{
    index->aliases = g_array_sized_new(false, false, sizeof(struct alias), count);
    struct alias *aliases = (struct alias *)g_array_set_size(index->aliases, count)->data;
    bool sizes_differ = false;
    for (guint first = 0, i = 0; i < count; i++) {
        aliases[i] = symbols[i].alias;
        aliases[i].is_last = i + 1 == count || symbols[i + 1].address != symbols[i].address;
        sizes_differ |= symbols[i].size != symbols[first].size;
        if (!aliases[i].is_last)
            continue;
        g_autofree char *name = NULL;
        const struct symbol *best = &symbols[sizes_differ ? choose_alias(index, first, &name) : i];
        intervals_add(index->ranges, best->address, best->address + best->size, first);
        first = i + 1;
        sizes_differ = false;
    }
}

struct function_index *function_index_new(struct elf_file *file, struct elf_file *debug_file)
{
    struct function_index *index = g_new0(struct function_index, 1);
    index->ranges = intervals_new();
    index->names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    GArray *symbols = g_array_new(false, false, sizeof(struct symbol));
    add_symbols(index, file, symbols);
    if (debug_file)
        add_symbols(index, debug_file, symbols);
    guint count = symbols->len;
    g_autofree struct symbol *sorted =
        sort_by_address((struct symbol *)g_array_free(symbols, false), count);
    add_functions(index, sorted, count);
    return index;
}

void function_index_free(struct function_index *index)
{
    g_array_unref(index->aliases);
    g_hash_table_unref(index->names);
    intervals_free(index->ranges);
    g_free(index);
}

const char *function_index_name(struct function_index *index, uint64_t address)
{
    uint32_t first;
    if (!intervals_find(index->ranges, address, &first))
        return NULL;
    char *name = g_hash_table_lookup(index->names, GUINT_TO_POINTER(first));
    if (name)
        return name;
    g_autofree char *symbol = NULL;
    choose_alias(index, first, &symbol);
    if (symbol)
        g_hash_table_insert(index->names, GUINT_TO_POINTER(first), name = name_demangle(symbol));
    return name;
}
