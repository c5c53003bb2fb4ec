#include "binary/dwarf_sections.h"

#include <gelf.h>
#include <libdeflate.h>
#include <string.h>

#include "binary/elf_layout.h"

/* The most that the deflate format can achieve. */
#define MAX_COMPRESSION_RATIO 1032

static const char *const needed_sections[] = {
    "debug_info",     "debug_abbrev",      "debug_aranges", "debug_addr",
    "debug_line",     "debug_line_str",    "debug_str",     "debug_ranges",
    "debug_rnglists", "debug_str_offsets", "debug_types",   NULL,
};

/*
 * libdw inflates every section that it knows, and given .gnu_debugaltlink it would open whatever
 * that names, unchecked.
 */
static bool should_hide(const char *name)
{
    const char *kind = strstr(name, "debug");
    return kind && !g_strv_contains(needed_sections, kind);
}

/*
 * Inflating is most of the cost of a first lookup, and libdeflate takes far less time than libelf.
 * A section in another format is left to libelf.
 */
static void inflate_section(struct dwarf_sections *sections, Elf_Scn *section, GElf_Shdr *header)
{
    GElf_Chdr packing;
    Elf_Data *data = gelf_getchdr(section, &packing) ? elf_getdata(section, NULL) : NULL;
    if (!data || packing.ch_type != ELFCOMPRESS_ZLIB ||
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

struct dwarf_sections *dwarf_sections_open(const struct elf_file *file)
{
    if (!elf_section_named(file, ".debug_info") && !elf_section_named(file, ".zdebug_info") &&
        !elf_section_named(file, ".debug_str"))
        return NULL;
    struct dwarf_sections *sections = g_new0(struct dwarf_sections, 1);
    sections->inflated = g_ptr_array_new_with_free_func(g_free);
    sections->elf = elf_begin(file->fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(sections->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header))
            continue;
        if (should_hide(elf_section_name(file, section)))
            header.sh_type = SHT_NOBITS;
        else if (header.sh_flags & SHF_COMPRESSED)
            inflate_section(sections, section, &header);
        gelf_update_shdr(section, &header);
    }
    sections->dwarf = sections->elf ? dwarf_begin_elf(sections->elf, DWARF_C_READ, NULL) : NULL;
    if (!sections->dwarf)
        g_clear_pointer(&sections, dwarf_sections_free);
    return sections;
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
