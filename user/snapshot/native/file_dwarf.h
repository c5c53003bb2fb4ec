/* The DWARF of a module's file, opened only for a name that is worth the time. */
#pragma once

#include "binary/dwarf_types.h"
#include "snapshot/model/module_file.h"

struct file_dwarf {
    struct dwarf_index *index;
    struct dwarf_globals *globals;
    struct dwarf_types *types;
};

/*
 * A snapshot holds each file for as long as it may use its types. DWARF is kept past that only once
 * a second snapshot has needed it, as a test suite may run thousands of programs once each.
 */
void file_dwarf_hold(struct module_file *file);
void file_dwarf_release(struct module_file *file);

/* NULL if it has none, or too much to read for the sake of `bytes` of the heap. */
const struct file_dwarf *file_dwarf_get(struct module_file *file, uint64_t bytes);
