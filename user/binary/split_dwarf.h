/*
 * The entries that -gsplit-dwarf moves into .dwo files, or that dwp packs into one. libdw would
 * open any path that a program names, in our own root, and reads packages only from 0.191.
 */
#pragma once

#include "binary/dwarf_sections.h"
#include "binary/symbolizer.h"

struct split_dwarf;

struct split_unit {
    Dwarf_Die die;
    uint64_t bias; /* to be added to its addresses */
};

/* All three must outlive the result. */
struct split_dwarf *split_dwarf_new(const struct elf_file *file, struct dwarf_sections *sections,
                                    const struct debug_search *search);
void split_dwarf_free(struct split_dwarf *split);

/* The file that has a skeleton unit's entries; NULL for any other unit. */
const char *split_dwarf_file_name(Dwarf_Die *unit);
/* False if they are not found. The lines, and the numbers of files, remain the skeleton's. */
bool split_dwarf_open_unit(struct split_dwarf *split, Dwarf_Die *skeleton, struct split_unit *unit);
