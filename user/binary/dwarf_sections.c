#include "binary/dwarf_sections.h"

#include <gelf.h>
#include <string.h>

#include "binary/elf_layout.h"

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

struct dwarf_sections *dwarf_sections_open(const struct elf_file *file)
{
    if (!elf_section_named(file, ".debug_info") && !elf_section_named(file, ".zdebug_info") &&
        !elf_section_named(file, ".debug_str"))
        return NULL;
    struct dwarf_sections *sections = g_new0(struct dwarf_sections, 1);
    sections->elf = elf_begin(file->fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(sections->elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && should_hide(elf_section_name(file, section))) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        }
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
    g_free(sections);
}
