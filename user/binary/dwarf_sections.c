#include "binary/dwarf_sections.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <libdeflate.h>
#include <string.h>

#include "base/foreign_file.h"
#include "base/log.h"
#include "base/memory_budget.h"
#include "base/units.h"
#include "binary/elf_layout.h"

/* The most that the deflate format can achieve. */
#define MAX_COMPRESSION_RATIO 1032
#define MAX_BYTES (4 * KIB * MIB)
/* libdw's tables take up to three times the sections' size, and half the room is left to others. */
#define ROOM_FOR_EACH_BYTE 8

/*
 * The others are hidden: libdw inflates every section that it knows, and given .gnu_debugaltlink it
 * would open whatever that names, unchecked.
 */
static const char *const needed_sections[] = {
    "debug_info",     "debug_abbrev",      "debug_aranges", "debug_addr",
    "debug_line",     "debug_line_str",    "debug_str",     "debug_ranges",
    "debug_rnglists", "debug_str_offsets", "debug_types",   NULL,
};

/*
 * Inflating is most of the cost of a first lookup, and libdeflate takes far less time than libelf.
 * A section in another format is left to libelf.
 */
static void inflate_section(struct dwarf_sections *sections, Elf_Scn *section, GElf_Shdr *header)
{
    GElf_Chdr packing;
    Elf_Data *data = gelf_getchdr(section, &packing) ? elf_getdata(section, NULL) : NULL;
    if (!data || data->d_size < sizeof packing || packing.ch_type != ELFCOMPRESS_ZLIB ||
        packing.ch_size / MAX_COMPRESSION_RATIO > data->d_size)
        return;
    g_autofree void *bytes = g_try_malloc(packing.ch_size);
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (bytes && inflater &&
        libdeflate_zlib_decompress(inflater, (const char *)data->d_buf + sizeof packing,
                                   data->d_size - sizeof packing, bytes, packing.ch_size,
                                   NULL) == LIBDEFLATE_SUCCESS) {
        data->d_buf = bytes;
        data->d_size = packing.ch_size;
        header->sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
        g_ptr_array_add(sections->inflated, g_steal_pointer(&bytes));
    }
    libdeflate_free_decompressor(inflater);
}

static uint64_t unpacked_size(Elf_Scn *section, const GElf_Shdr *header, const char *name)
{
    GElf_Chdr packing;
    if (header->sh_size > MAX_BYTES)
        return header->sh_size;
    ssize_t old_style = g_str_has_prefix(name, ".z") ? dwelf_scn_gnu_compressed_size(section) : 0;
    uint64_t size = gelf_getchdr(section, &packing) ? packing.ch_size : (uint64_t)MAX(old_style, 0);
    return MAX(size, header->sh_size);
}

static const char *section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
    size_t names;
    bool is_sound = gelf_getshdr(section, header) && elf_getshdrstrndx(elf, &names) == 0;
    return (is_sound ? elf_strptr(elf, names, header->sh_name) : NULL) ?: "";
}

/* False if they are larger than `room`. */
static bool prepare_sections(struct dwarf_sections *sections, uint64_t room)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(sections->elf, section));) {
        GElf_Shdr header;
        const char *name = section_name(sections->elf, section, &header);
        const char *kind = strstr(name, "debug");
        if (!kind || header.sh_type == SHT_NOBITS)
            continue;
        if (g_strv_contains(needed_sections, kind)) {
            uint64_t size = unpacked_size(section, &header, name);
            if (size > room)
                return false;
            room -= size;
            inflate_section(sections, section, &header);
        } else {
            header.sh_type = SHT_NOBITS;
        }
        gelf_update_shdr(section, &header);
    }
    return true;
}

/* libdw 0.188 reads past a last text that has no NUL. */
static void drop_unended_texts(Elf *elf)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name = section_name(elf, section, &header);
        bool has_texts = strstr(name, "debug") && g_str_has_suffix(name, "_str");
        Elf_Data *data = has_texts ? elf_getdata(section, NULL) : NULL;
        while (data && data->d_buf && data->d_size && ((char *)data->d_buf)[data->d_size - 1])
            data->d_size--;
    }
}

struct dwarf_sections *dwarf_sections_new(Elf *elf, const char *name)
{
    struct dwarf_sections *sections = g_new(struct dwarf_sections, 1);
    *sections = (struct dwarf_sections){elf, NULL, g_ptr_array_new_with_free_func(g_free)};
    struct memory_budget budget = memory_budget_read();
    bool is_tight = budget.room / ROOM_FOR_EACH_BYTE < MAX_BYTES;
    uint64_t room = is_tight ? budget.room / ROOM_FOR_EACH_BYTE : MAX_BYTES;
    if (!prepare_sections(sections, room))
        log_warning("%s has over %s of debug information%s%s, so its frames have no lines", name,
                    SIZE_TEXT(room), is_tight ? ", too much for " : "",
                    is_tight ? budget.limit : "");
    else if (elf)
        sections->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    if (sections->dwarf)
        drop_unended_texts(elf);
    else
        g_clear_pointer(&sections, dwarf_sections_free);
    return sections;
}

struct dwarf_sections *dwarf_sections_open(const struct elf_file *file, bool is_foreign)
{
    if (!elf_section_named(file, ".debug_info") && !elf_section_named(file, ".zdebug_info") &&
        !elf_section_named(file, ".debug_str"))
        return NULL;
    /* libdw trusts what it has checked once. Not always a copy, as that takes memory. */
    bool copies = is_foreign || foreign_file_is_open_to_others(file->fd);
    return dwarf_sections_new(
        elf_begin(file->fd, copies ? ELF_C_READ : ELF_C_READ_MMAP_PRIVATE, NULL), file->path);
}

void dwarf_sections_free(struct dwarf_sections *sections)
{
    if (!sections)
        return;
    dwarf_end(sections->dwarf);
    elf_end(sections->elf);
    g_ptr_array_unref(sections->inflated);
    g_free(sections);
}
