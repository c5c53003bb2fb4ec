/*
 * Variables by address, and the definitions of types by name. DWARF has no index of either, so
 * units are read in turn until one has what is sought, and what they define is kept.
 */
#pragma once

#include "binary/dwarf_index.h"

struct dwarf_globals;

struct dwarf_global {
    Dwarf_Die die;
    const char *function; /* that it is a static variable of; or NULL */
};

/* `index` must outlive it. */
struct dwarf_globals *dwarf_globals_new(struct dwarf_index *index);
void dwarf_globals_free(struct dwarf_globals *globals);

/* The one that starts at an ELF address, or at an offset in the thread-local block. */
bool dwarf_globals_variable(struct dwarf_globals *globals, uint64_t address, bool is_thread_local,
                            struct dwarf_global *variable);
/* A thread-local one that has no location, by the name and size of its symbol. */
bool dwarf_globals_unplaced(struct dwarf_globals *globals, const char *symbol, uint64_t size,
                            struct dwarf_global *variable);
/* A class, structure or union. `name` is as dwarf_index_qualify() gives it. */
bool dwarf_globals_type(struct dwarf_globals *globals, const char *name, Dwarf_Die *type);
