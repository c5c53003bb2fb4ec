/* The DWARF of a module's file, opened only for a name that is worth the time. */
#pragma once

#include "binary/dwarf_types.h"
#include "snapshot/model/module_file.h"

struct file_dwarf {
    struct dwarf_index *index;
    struct dwarf_globals *globals;
    struct dwarf_types *types;
};

/* NULL if it has none, or too much to read for the sake of `bytes` of the heap. */
const struct file_dwarf *file_dwarf_get(struct module_file *file, uint64_t bytes);
