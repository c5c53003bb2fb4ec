#include "binary/split_dwarf.h"

#include <dwarf.h>
#include <gelf.h>
#include <string.h>

#include "binary/debug_files.h"
#include "binary/elf_layout.h"

enum part {
    PART_INFO,
    PART_ABBREV,
    PART_STR_OFFSETS,
    PART_RNGLISTS,
    PART_LOCLISTS,
    PART_LOC,
    PART_STR,
    /* These two come from the skeleton's file. */
    PART_ADDR,
    PART_RANGES,
    PART_COUNT,
};

static const struct {
    const char *name;
    uint32_t column; /* in a package's index; or 0 */
} PARTS[PART_COUNT] = {
    {".debug_info.dwo", DW_SECT_INFO},
    {".debug_abbrev.dwo", DW_SECT_ABBREV},
    {".debug_str_offsets.dwo", DW_SECT_STR_OFFSETS},
    {".debug_rnglists.dwo", DW_SECT_RNGLISTS},
    {".debug_loclists.dwo", DW_SECT_LOCLISTS},
    {".debug_loc.dwo", DW_SECT_LOCLISTS}, /* DWARF 4 has the same column for it */
    {".debug_str.dwo", 0},
    {".debug_addr.dwo", 0},
    {".debug_ranges.dwo", 0},
};

/* An ELF file in memory, whose sections are then pointed at one unit's parts. */
struct unit_file {
    struct {
        Elf64_Ehdr header;
        Elf64_Shdr sections[PART_COUNT + 2];
        char names[PART_COUNT * 32];
    } image;
    Elf *elf;
    Dwarf *dwarf;
    uint64_t *addresses;
    void *copies[PART_COUNT];
};

struct split_dwarf {
    const struct elf_file *file;
    struct dwarf_sections *sections;
    const struct debug_search *search;
    bool has_sought_package;
    struct elf_file *package_file;
    struct dwarf_sections *package;
    GPtrArray *units;
};

static void unit_file_free(struct unit_file *unit)
{
    dwarf_end(unit->dwarf);
    elf_end(unit->elf);
    g_free(unit->addresses);
    for (int i = 0; i < PART_COUNT; i++)
        g_free(unit->copies[i]);
    g_free(unit);
}
DEFINE_OWNED(unit_file, unit_file_free)

struct split_dwarf *split_dwarf_new(const struct elf_file *file, struct dwarf_sections *sections,
                                    const struct debug_search *search)
{
    struct split_dwarf *split = g_new(struct split_dwarf, 1);
    *split = (struct split_dwarf){
        file, sections, search,
        .units = g_ptr_array_new_with_free_func((GDestroyNotify)unit_file_free)};
    return split;
}

void split_dwarf_free(struct split_dwarf *split)
{
    g_ptr_array_unref(split->units);
    dwarf_sections_free(split->package);
    g_clear_pointer(&split->package_file, elf_file_unref);
    g_free(split);
}

/* DWARF 4 has these attributes as GNU extensions. */
static Dwarf_Attribute *either(Dwarf_Die *die, unsigned name, unsigned old, Dwarf_Attribute *found)
{
    return dwarf_attr(die, name, found) ?: dwarf_attr(die, old, found);
}

const char *split_dwarf_file_name(Dwarf_Die *unit)
{
    Dwarf_Attribute found;
    return dwarf_formstring(either(unit, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &found));
}

static uint64_t unit_id(Dwarf_CU *unit)
{
    uint64_t id = 0;
    dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL);
    return id;
}

/* The rest of one of the skeleton's sections, from the offset that an attribute gives. */
static struct cursor from_base(struct split_dwarf *split, const char *section,
                               Dwarf_Attribute *base)
{
    struct cursor bytes = dwarf_sections_bytes(split->sections, section);
    Dwarf_Word offset = 0;
    dwarf_formudata(base, &offset);
    cursor_skip(&bytes, offset);
    return bytes;
}

/*
 * Without its skeleton, libdw takes a unit's base address for 0. So its other addresses are made
 * relative to the base too. A unit has fewer addresses than bytes.
 */
static struct cursor rebase_addresses(struct unit_file *unit, struct cursor table, size_t most,
                                      uint64_t base)
{
    size_t count = MIN(cursor_left(&table) / sizeof base, most);
    if (!base || !count)
        return table;
    unit->addresses = g_new(uint64_t, count);
    for (size_t i = 0; i < count; i++)
        unit->addresses[i] = cursor_unsigned(&table, sizeof base) - base;
    return cursor_over((const uint8_t *)unit->addresses, count * sizeof base);
}

static void open_parts(struct unit_file *unit, const struct cursor parts[static PART_COUNT])
{
    size_t names_offset = offsetof(typeof(unit->image), names);
    char *name = unit->image.names + 1;
    unit->image.header = (Elf64_Ehdr){
        {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(typeof(unit->image), sections),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = PART_COUNT + 2,
        .e_shstrndx = PART_COUNT + 1,
    };
    unit->image.sections[PART_COUNT + 1] = (Elf64_Shdr){
        .sh_type = SHT_STRTAB, .sh_offset = names_offset, .sh_size = sizeof unit->image.names};
    for (int i = 0; i < PART_COUNT; i++) {
        unit->image.sections[i + 1] = (Elf64_Shdr){name - unit->image.names, SHT_PROGBITS,
                                                   .sh_offset = names_offset, .sh_size = 1};
        name = g_stpcpy(name, PARTS[i].name) + 1;
    }
    unit->elf = elf_memory((char *)&unit->image, sizeof unit->image);
    for (int i = 0; i < PART_COUNT; i++)
        dwarf_section_replace(elf_getscn(unit->elf, i + 1), parts[i]);
    unit->dwarf = dwarf_begin_elf(unit->elf, DWARF_C_READ, NULL);
}

/* Narrows each part of a package to one unit's. */
static bool find_in_index(struct cursor index, uint64_t id, struct cursor parts[static PART_COUNT])
{
    cursor_skip(&index, 4);
    uint64_t columns = cursor_unsigned(&index, 4), rows = cursor_unsigned(&index, 4);
    uint64_t slots = cursor_unsigned(&index, 4), row = 0;
    struct cursor ids = cursor_take(&index, slots * 8), numbers = cursor_take(&index, slots * 4);
    while (cursor_left(&ids) && !row) {
        uint64_t number = cursor_unsigned(&numbers, 4);
        row = cursor_unsigned(&ids, 8) == id ? number : 0;
    }
    struct cursor kinds = cursor_take(&index, columns * 4), offsets = index, sizes = index;
    cursor_skip(&offsets, (row - 1) * columns * 4);
    cursor_skip(&sizes, (rows + row - 1) * columns * 4);
    while (row && cursor_left(&kinds)) {
        uint64_t kind = cursor_unsigned(&kinds, 4), offset = cursor_unsigned(&offsets, 4);
        uint64_t size = cursor_unsigned(&sizes, 4);
        for (int i = 0; kind && i < PART_COUNT; i++) {
            if (PARTS[i].column != kind)
                continue;
            cursor_skip(&parts[i], offset);
            parts[i] = cursor_take(&parts[i], size);
        }
    }
    return row && !sizes.failed;
}

static bool open_unit_in(struct split_dwarf *split, struct dwarf_sections *holder,
                         Dwarf_Die *skeleton, struct split_unit *found)
{
    OWNED(unit_file) *unit = g_new0(struct unit_file, 1);
    uint64_t id = unit_id(skeleton->cu);
    struct cursor parts[PART_COUNT];
    for (int i = 0; i < PART_ADDR; i++) {
        parts[i] = dwarf_sections_bytes(holder, PARTS[i].name);
        /* There can be more .dwo files than descriptors, so none stays open. */
        if (holder != split->package && cursor_left(&parts[i])) {
            unit->copies[i] = g_memdup2(parts[i].next, cursor_left(&parts[i]));
            parts[i] = cursor_over(unit->copies[i], cursor_left(&parts[i]));
        }
    }
    if (holder == split->package &&
        !find_in_index(dwarf_sections_bytes(holder, ".debug_cu_index"), id, parts))
        return false;

    Dwarf_Attribute base;
    Dwarf_Addr bias = 0;
    dwarf_formaddr(dwarf_attr(skeleton, DW_AT_low_pc, &base), &bias);
    struct cursor addresses = from_base(
        split, ".debug_addr", either(skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base, &base));
    parts[PART_ADDR] = rebase_addresses(unit, addresses, cursor_left(&parts[PART_INFO]), bias);
    parts[PART_RANGES] =
        from_base(split, ".debug_ranges", dwarf_attr(skeleton, DW_AT_GNU_ranges_base, &base));
    open_parts(unit, parts);

    found->bias = bias;
    uint8_t type;
    for (Dwarf_CU *at = NULL;
         !dwarf_get_units(unit->dwarf, at, &at, NULL, &type, &found->die, NULL);) {
        if (type == DW_UT_split_compile && unit_id(at) == id) {
            g_ptr_array_add(split->units, g_steal_pointer(&unit));
            return true;
        }
    }
    return false;
}

struct request {
    struct split_dwarf *split;
    Dwarf_Die *skeleton;
    struct split_unit *unit;
};

static bool try_object(struct elf_file *file, void *context)
{
    struct request *request = context;
    struct dwarf_sections *holder = dwarf_sections_open_split(
        file, request->split->search->root_fd >= 0, request->split->sections->use);
    bool is_found =
        holder && open_unit_in(request->split, holder, request->skeleton, request->unit);
    dwarf_sections_free(holder);
    return is_found;
}

static bool try_package(struct elf_file *file, void *context)
{
    struct split_dwarf *split = context;
    split->package =
        dwarf_sections_open_split(file, split->search->root_fd >= 0, split->sections->use);
    return split->package != NULL;
}

bool split_dwarf_open_unit(struct split_dwarf *split, Dwarf_Die *skeleton, struct split_unit *unit)
{
    const char *path = elf_file_path(split->file), *name = split_dwarf_file_name(skeleton);
    if (!split->has_sought_package) {
        int length =
            (int)(strlen(path) - (g_str_has_suffix(path, ".debug") ? strlen(".debug") : 0));
        g_autofree char *package = g_strdup_printf("%.*s.dwp", length, path);
        split->package_file =
            debug_file_split_from(split->file, "", package, split->search, try_package, split);
        split->has_sought_package = true;
    }
    if (split->package && open_unit_in(split, split->package, skeleton, unit))
        return true;
    Dwarf_Attribute folder;
    OWNED(elf_file) *file = debug_file_split_from(
        split->file, dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &folder)) ?: "", name,
        split->search, try_object, &(struct request){split, skeleton, unit});
    return file != NULL;
}
