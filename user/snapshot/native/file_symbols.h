/* The symbols of a module's file and of its debug file, by ELF address. Read when first needed. */
#pragma once

#include "snapshot/model/module_file.h"

enum symbol_kind {
    SYMBOL_VARIABLE,
    SYMBOL_THREAD_LOCAL, /* its address is an offset in the module's thread-local block */
    SYMBOL_FUNCTION,
    SYMBOL_KINDS,
};

/* The one that covers `address`, or NULL. It lasts as long as the file. */
const struct elf_function *file_symbol_at(struct module_file *file, enum symbol_kind kind,
                                          uint64_t address);
/* The file that has the module's DWARF or full symbols: its debug file, or else itself. */
struct elf_file *file_with_debug_data(struct module_file *file);
