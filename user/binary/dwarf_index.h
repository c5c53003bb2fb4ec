/* Functions, inlined calls and lines by address. Each unit is indexed when it is first needed. */
#pragma once

#include "binary/split_dwarf.h"

struct dwarf_index;

/* NULL if the file has no DWARF. The file and `search` must outlive the index. */
struct dwarf_index *dwarf_index_open(const struct elf_file *file, const struct debug_search *search,
                                     enum dwarf_use use);
void dwarf_index_free(struct dwarf_index *index);

/* Appends struct source_location, innermost first. Code with lines but in no function gets no name.
 */
void dwarf_index_lookup(struct dwarf_index *index, uint64_t address, GArray *symbols);
/* See symbolizer_missing_file(). */
const char *dwarf_index_missing_file(const struct dwarf_index *index);
/* Fills `addresses`, as symbolizer_find_line() describes. */
void dwarf_index_find_line(struct dwarf_index *index, const char *file, uint32_t line,
                           GArray *addresses);

/* The Dwarf_Die of every unit, those that dwz split off too. Unref it. */
GArray *dwarf_index_units(const struct dwarf_index *index);
/* The unit itself or, for a skeleton, the one that has its entries. */
struct split_unit dwarf_index_entries(struct dwarf_index *index, Dwarf_Die *unit);
/* The function around an address, and not one that is inlined there. */
bool dwarf_index_function_at(struct dwarf_index *index, uint64_t address,
                             struct split_unit *function);
/* `name` after the namespaces, classes and functions that a type or function lies in. Free it. */
char *dwarf_index_qualify(struct dwarf_index *index, Dwarf_Die die, const char *name);
