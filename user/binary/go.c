#include "binary/go.h"

#include "binary/elf_layout.h"

bool go_is_in(const struct elf_file *file)
{
    return elf_section_named(file, ".go.buildinfo") != NULL;
}
