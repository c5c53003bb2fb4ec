/* Opens a file for libdw with only the sections that naming addresses needs. */
#pragma once

#include <elfutils/libdw.h>

#include "binary/elf_file.h"

struct dwarf_sections {
    Elf *elf;
    Dwarf *dwarf;
    GPtrArray *inflated;
};

/* NULL if the file has no DWARF. The file must outlive the result. */
struct dwarf_sections *dwarf_sections_open(const struct elf_file *file);
void dwarf_sections_free(struct dwarf_sections *sections);
