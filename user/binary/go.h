/* Go has an allocator of its own, which no probe sees, and its code has no .eh_frame. */
#pragma once

#include "binary/elf_file.h"

/* Whether Go 1.13 or later made the file, stripped or not. */
bool go_is_in(const struct elf_file *file);
