/* Opens a file for libdw with only the sections that naming addresses needs. */
#pragma once

#include <elfutils/libdw.h>

#include "binary/elf_file.h"

struct dwarf_sections {
    Elf *elf;
    Dwarf *dwarf;
    GPtrArray *inflated;
};

/*
 * NULL if the file has no DWARF, or too much, which a warning says. The file must outlive the
 * result. `is_foreign`: it is from another root, whose own root user is not trusted.
 */
struct dwarf_sections *dwarf_sections_open(const struct elf_file *file, bool is_foreign);
/* The same for `elf`, which it takes. */
struct dwarf_sections *dwarf_sections_new(Elf *elf, const char *name);
void dwarf_sections_free(struct dwarf_sections *sections);
