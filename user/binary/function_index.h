/*
 * The functions of ELF symbol tables, by address. A name is read only when it is asked for, as a
 * large library has tens of megabytes of them.
 */
#pragma once

#include "binary/elf_file.h"

struct function_index;

/* `debug_file` may be NULL. Both must outlive the index. */
struct function_index *function_index_new(struct elf_file *file, struct elf_file *debug_file);
void function_index_free(struct function_index *index);

/* The most public name of the innermost function that covers `address`, demangled; or NULL. */
const char *function_index_name(struct function_index *index, uint64_t address);
