/* Opens a file for libdw with only the sections that are needed. */
#pragma once

#include <elfutils/libdw.h>

#include "binary/elf_file.h"
#include "common/cursor.h"

enum dwarf_use {
    DWARF_FOR_CODE,
    DWARF_FOR_DATA, /* with the lists of where local variables lie */
};

struct dwarf_sections {
    Elf *elf;
    Dwarf *dwarf;
    GPtrArray *inflated;
    enum dwarf_use use;
};

/* Its bytes, whether zlib or zstd has compressed it or neither; NULL if damaged or over `most`. */
GBytes *elf_section_unpack(const struct elf_file *file, const char *name, size_t most);

/* Of .debug_info, once decompressed; 0 if there is none. */
uint64_t dwarf_entries_size(const struct elf_file *file);

/*
 * NULL if the file has no DWARF, or too much, which a warning says. The file must outlive the
 * result. `is_foreign`: it is from another root, whose own root user is not trusted.
 */
struct dwarf_sections *dwarf_sections_open(const struct elf_file *file, bool is_foreign,
                                           enum dwarf_use use);
/* The same for `elf`, which it takes. */
struct dwarf_sections *dwarf_sections_new(Elf *elf, const char *name);
/* As dwarf_sections_open() for a .dwo or .dwp file, but `dwarf` stays NULL. */
struct dwarf_sections *dwarf_sections_open_split(const struct elf_file *file, bool is_foreign,
                                                 enum dwarf_use use);
/* A section, decompressed; empty if there is none. Of several with the name, the last. */
struct cursor dwarf_sections_bytes(const struct dwarf_sections *sections, const char *name);
void dwarf_sections_free(struct dwarf_sections *sections);

/* Makes libdw, when it begins, read these bytes for the section. They must outlive it. */
void dwarf_section_replace(Elf_Scn *section, struct cursor bytes);
