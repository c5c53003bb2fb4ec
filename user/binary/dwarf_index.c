#include "binary/dwarf_index.h"

#include <dwarf.h>
#include <string.h>

#include "base/address_map.h"
#include "binary/debug_files.h"
#include "binary/demangle.h"
#include "binary/dwarf_lines.h"
#include "binary/elf_layout.h"
#include "binary/intervals.h"

#define MAX_NESTING 512
#define MAX_REFERENCE_HOPS 8
#define MAX_QUALIFIERS 32
#define NO_SCOPE UINT32_MAX

/* The code of a function, or of an inlined call in the scope `caller`. */
struct scope {
    Dwarf_Die die;
    uint32_t caller;
};

struct dwarf_index {
    struct elf_file *shared_file;
    struct dwarf_sections *own, *shared;
    struct split_dwarf *split;
    const char *missing_file;
    GArray *units;                 /* Dwarf_Die; these two only once .debug_aranges has missed */
    struct intervals *unit_ranges; /* into `units` */
    GHashTable *scope_ranges;      /* of each indexed unit: struct intervals into `scopes` */
    GArray *scopes;
    struct line_sections line_sections;
    GHashTable *line_tables;         /* by unit */
    struct address_map *split_units; /* struct split_unit, for each skeleton that was tried */
    struct address_map *owners; /* by entry: the `addr` of the one whose name qualifies its own */
};

/* libdw has inflated those with the older kind of name. */
static struct cursor debug_section(const struct dwarf_sections *sections, const char *name)
{
    struct cursor bytes = dwarf_sections_bytes(sections, name);
    g_autofree char *older = g_strconcat(".z", name + 1, NULL);
    return cursor_left(&bytes) ? bytes : dwarf_sections_bytes(sections, older);
}

struct dwarf_index *dwarf_index_open(const struct elf_file *file, const struct debug_search *search,
                                     enum dwarf_use use)
{
    bool is_foreign = search->root_fd >= 0;
    struct dwarf_sections *own = dwarf_sections_open(file, is_foreign, use);
    if (!own)
        return NULL;
    struct dwarf_index *index = g_new0(struct dwarf_index, 1);
    index->own = own;
    index->split = split_dwarf_new(file, own, search);
    index->shared_file = debug_file_shared_by(file, search);
    index->shared =
        index->shared_file ? dwarf_sections_open(index->shared_file, is_foreign, use) : NULL;
    if (index->shared)
        dwarf_setalt(own->dwarf, index->shared->dwarf);
    index->units = g_array_new(false, false, sizeof(Dwarf_Die));
    index->scope_ranges = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)intervals_free);
    index->scopes = g_array_new(false, false, sizeof(struct scope));
    index->line_sections = (struct line_sections){debug_section(own, ".debug_line"),
                                                  debug_section(own, ".debug_line_str"),
                                                  debug_section(own, ".debug_str")};
    index->line_tables = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)line_table_free);
    index->split_units = address_map_new(sizeof(struct split_unit));
    index->owners = address_map_new(sizeof(void *));
    /* Most types, and most names of members, are in that file. */
    if (use == DWARF_FOR_DATA && !index->shared && elf_section_named(file, ".gnu_debugaltlink"))
        g_clear_pointer(&index, dwarf_index_free);
    return index;
}

void dwarf_index_free(struct dwarf_index *index)
{
    if (!index)
        return;
    address_map_free(index->owners);
    address_map_free(index->split_units);
    g_hash_table_unref(index->line_tables);
    g_array_unref(index->scopes);
    g_hash_table_unref(index->scope_ranges);
    intervals_free(index->unit_ranges);
    g_array_unref(index->units);
    split_dwarf_free(index->split);
    dwarf_sections_free(index->own);
    dwarf_sections_free(index->shared);
    g_clear_pointer(&index->shared_file, elf_file_unref);
    g_free(index);
}

/* Linkers leave the code that they discarded at address 0 or 1. */
static bool add_ranges(struct intervals *intervals, Dwarf_Die *die, uint64_t bias, uint32_t value)
{
    bool has_code = false;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
        if (start + bias > 1) {
            intervals_add(intervals, start + bias, end + bias, value);
            has_code = true;
        }
    }
    return has_code;
}

static void index_unit_ranges(struct dwarf_index *index)
{
    index->unit_ranges = intervals_new();
    Dwarf *dwarf = index->own->dwarf;
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL; !dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, NULL);)
        if (unit.addr && add_ranges(index->unit_ranges, &unit, 0, index->units->len))
            g_array_append_val(index->units, unit);
}

/* clang writes no .debug_aranges, so that may cover only some of a file's units. */
static bool find_unit(struct dwarf_index *index, uint64_t address, Dwarf_Die *unit)
{
    if (!index->unit_ranges) {
        if (dwarf_addrdie(index->own->dwarf, address, unit) && dwarf_haspc(unit, address) > 0)
            return true;
        index_unit_ranges(index);
    }
    uint32_t number;
    if (!intervals_find(index->unit_ranges, address, &number))
        return false;
    *unit = g_array_index(index->units, Dwarf_Die, number);
    return true;
}

static bool qualifies_names(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
           tag == DW_TAG_union_type || tag == DW_TAG_subprogram;
}

struct walk {
    struct intervals *ranges;
    uint64_t bias;
    Dwarf_Die *owner;
    uint32_t scope;
    unsigned depth;
};

// NOLINTNEXTLINE(misc-no-recursion): MAX_NESTING bounds it
static void index_children(struct dwarf_index *index, Dwarf_Die *parent, struct walk outer)
{
    Dwarf_Die die;
    if (outer.depth++ > MAX_NESTING || dwarf_child(parent, &die))
        return;
    do {
        struct walk inner = outer;
        int tag = dwarf_tag(&die);
        bool added, is_inlined = tag == DW_TAG_inlined_subroutine;
        if (qualifies_names(tag)) {
            if (outer.owner)
                *(void **)address_map_insert(index->owners, (uintptr_t)die.addr, &added) =
                    outer.owner->addr;
            inner.owner = &die;
        } else if (!is_inlined && tag != DW_TAG_lexical_block && tag != DW_TAG_module &&
                   tag != DW_TAG_try_block && tag != DW_TAG_catch_block) {
            continue;
        }
        if ((is_inlined || tag == DW_TAG_subprogram) &&
            add_ranges(outer.ranges, &die, outer.bias, index->scopes->len)) {
            struct scope scope = {die, is_inlined ? outer.scope : NO_SCOPE};
            inner.scope = index->scopes->len;
            g_array_append_val(index->scopes, scope);
        }
        index_children(index, &die, inner);
    } while (!dwarf_siblingof(&die, &die));
}

GArray *dwarf_index_units(const struct dwarf_index *index)
{
    GArray *units = g_array_new(false, false, sizeof(Dwarf_Die));
    Dwarf *files[] = {index->own->dwarf, index->shared ? index->shared->dwarf : NULL};
    Dwarf_Die unit;
    for (size_t i = 0; i < G_N_ELEMENTS(files) && files[i]; i++)
        for (Dwarf_CU *at = NULL; !dwarf_get_units(files[i], at, &at, NULL, NULL, &unit, NULL);)
            if (unit.addr)
                g_array_append_val(units, unit);
    return units;
}

struct split_unit dwarf_index_entries(struct dwarf_index *index, Dwarf_Die *unit)
{
    struct split_unit itself = {*unit, 0};
    const char *name = split_dwarf_file_name(unit);
    if (!name)
        return itself;
    bool added;
    struct split_unit *entries =
        address_map_insert(index->split_units, (uintptr_t)unit->addr, &added);
    if (added && !split_dwarf_open_unit(index->split, unit, entries)) {
        *entries = itself;
        index->missing_file = index->missing_file ?: name;
    }
    return *entries;
}

static struct intervals *index_unit(struct dwarf_index *index, Dwarf_Die *unit)
{
    struct intervals *ranges = g_hash_table_lookup(index->scope_ranges, unit->addr);
    if (ranges)
        return ranges;
    ranges = intervals_new();
    g_hash_table_insert(index->scope_ranges, unit->addr, ranges);
    /* move_to_owner() reaches a split unit by its own entry, and needs no ranges. */
    uint8_t type = 0;
    dwarf_cu_info(unit->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL);
    struct split_unit entries = type == DW_UT_split_compile ? (struct split_unit){*unit, 0}
                                                            : dwarf_index_entries(index, unit);
    if (entries.die.addr != unit->addr)
        g_hash_table_insert(index->scope_ranges, entries.die.addr, intervals_new());
    index_children(index, &entries.die,
                   (struct walk){.ranges = ranges, .bias = entries.bias, .scope = NO_SCOPE});
    return ranges;
}

const char *dwarf_index_missing_file(const struct dwarf_index *index)
{
    return index->missing_file;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static bool number_of(Dwarf_Die *die, unsigned name, Dwarf_Word *number)
{
    Dwarf_Attribute attribute;
    return !dwarf_formudata(dwarf_attr(die, name, &attribute), number);
}

/* Moves to the namespace, class or function that holds the entry's declaration. */
static bool move_to_owner(struct dwarf_index *index, Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    for (unsigned hops = 0; hops < MAX_REFERENCE_HOPS; hops++) {
        if (!dwarf_attr(die, DW_AT_abstract_origin, &attribute) &&
            !dwarf_attr(die, DW_AT_specification, &attribute))
            break;
        if (!dwarf_formref_die(&attribute, die))
            return false;
    }
    Dwarf_Die unit;
    if (!dwarf_diecu(die, &unit, NULL, NULL))
        return false;
    index_unit(index, &unit);
    void *const *owner = address_map_find(index->owners, (uintptr_t)die->addr);
    if (owner)
        *die = (Dwarf_Die){.addr = *owner, .cu = die->cu};
    return owner != NULL;
}

/* gcc gives no mangled name to what has no linkage, such as a lambda. */
char *dwarf_index_qualify(struct dwarf_index *index, Dwarf_Die die, const char *name)
{
    GString *text = g_string_new(name);
    for (unsigned i = 0; i < MAX_QUALIFIERS && move_to_owner(index, &die); i++) {
        const char *owner = text_of(&die, DW_AT_name);
        if (!owner)
            owner =
                dwarf_tag(&die) == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed type}";
        g_string_prepend(g_string_prepend(text, "::"), owner);
    }
    return g_string_free(text, false);
}

static char *function_name(struct dwarf_index *index, Dwarf_Die *die)
{
    const char *symbol = text_of(die, DW_AT_linkage_name);
    if (!symbol)
        symbol = text_of(die, DW_AT_MIPS_linkage_name);
    if (symbol && name_is_mangled(symbol))
        return name_demangle(symbol);
    const char *name = text_of(die, DW_AT_name);
    return name ? dwarf_index_qualify(index, *die, name) : g_strdup("");
}

/* Not by text_of(), for which libdw would open a .dwo file unchecked. */
static const char *folder_of(Dwarf_Die *unit)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
}

static struct line_table *lines_of(struct dwarf_index *index, Dwarf_Die *unit)
{
    struct line_table *table = g_hash_table_lookup(index->line_tables, unit->addr);
    if (table)
        return table;
    Dwarf_Word offset;
    if (!number_of(unit, DW_AT_stmt_list, &offset))
        offset = UINT64_MAX;
    table = line_table_read(&index->line_sections, offset, folder_of(unit));
    g_hash_table_insert(index->line_tables, unit->addr, table);
    return table;
}

static struct source_line line_of_call(struct line_table *lines, Dwarf_Die *call)
{
    Dwarf_Word file, line = 0;
    number_of(call, DW_AT_call_line, &line);
    return (struct source_line){
        number_of(call, DW_AT_call_file, &file) ? line_table_file(lines, file) : NULL, line};
}

static char *source_path(Dwarf_Die *unit, const char *file)
{
    if (!file || g_path_is_absolute(file))
        return g_strdup(file ? file : "");
    const char *folder = folder_of(unit);
    return folder && g_path_is_absolute(folder) ? g_canonicalize_filename(file, folder)
                                                : g_strdup(file);
}

void dwarf_index_lookup(struct dwarf_index *index, uint64_t address, GArray *symbols)
{
    Dwarf_Die unit;
    if (!find_unit(index, address, &unit))
        return;
    struct line_table *lines = lines_of(index, &unit);
    struct source_line place = line_table_find(lines, address);
    uint32_t number = NO_SCOPE;
    if (!intervals_find(index_unit(index, &unit), address, &number) && place.file) {
        struct source_location symbol = {g_strdup(""), source_path(&unit, place.file), place.line};
        g_array_append_val(symbols, symbol);
    }
    while (number != NO_SCOPE) {
        struct scope scope = g_array_index(index->scopes, struct scope, number);
        struct source_location symbol = {function_name(index, &scope.die),
                                         source_path(&unit, place.file), place.line};
        g_array_append_val(symbols, symbol);
        place = line_of_call(lines, &scope.die);
        number = scope.caller;
    }
}

bool dwarf_index_function_at(struct dwarf_index *index, uint64_t address,
                             struct split_unit *function)
{
    Dwarf_Die unit;
    uint32_t number;
    if (!find_unit(index, address, &unit) ||
        !intervals_find(index_unit(index, &unit), address, &number))
        return false;
    function->bias = dwarf_index_entries(index, &unit).bias;
    for (; number != NO_SCOPE; number = g_array_index(index->scopes, struct scope, number).caller)
        function->die = g_array_index(index->scopes, struct scope, number).die;
    return true;
}

static bool path_ends_in(Dwarf_Die *unit, const char *path, const char *end)
{
    if (!path || !g_str_has_suffix(path, strrchr(end, '/') ? strrchr(end, '/') + 1 : end + 1))
        return false;
    g_autofree char *source = source_path(unit, path);
    g_autofree char *whole = g_canonicalize_filename(source, "/");
    return g_str_has_suffix(whole, end);
}

void dwarf_index_find_line(struct dwarf_index *index, const char *file, uint32_t line,
                           GArray *addresses)
{
    if (!index->unit_ranges)
        index_unit_ranges(index);
    g_autofree char *end = g_canonicalize_filename(file, "/");
    OWNED(address_map) *scopes = address_map_new(sizeof(int)); /* the line that each has given */
    int best = INT_MAX;
    for (guint i = 0; i < index->units->len; i++) {
        Dwarf_Die *unit = &g_array_index(index->units, Dwarf_Die, i);
        Dwarf_Lines *rows;
        size_t count;
        if (dwarf_getsrclines(unit, &rows, &count))
            continue;
        /* They come in rising order of address. */
        for (size_t j = 0; j < count; j++) {
            Dwarf_Line *row = dwarf_onesrcline(rows, j);
            Dwarf_Addr address;
            int number;
            uint32_t scope;
            bool is_statement, is_end, added;
            if (dwarf_lineno(row, &number) || number < (int64_t)line || number > best ||
                dwarf_linebeginstatement(row, &is_statement) || !is_statement ||
                dwarf_lineendsequence(row, &is_end) || is_end || dwarf_lineaddr(row, &address) ||
                !path_ends_in(unit, dwarf_linesrc(row, NULL, NULL), end) ||
                !intervals_find(index_unit(index, unit), address, &scope))
                continue;
            if (number < best)
                g_array_set_size(addresses, 0);
            best = number;
            int *given = address_map_insert(scopes, scope, &added);
            if (added || *given != number)
                g_array_append_val(addresses, address);
            *given = number;
        }
    }
}
