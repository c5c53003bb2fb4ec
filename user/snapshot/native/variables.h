/* Finds the global or thread-local variable at an address, from symbols and then DWARF. */
#pragma once

#include "snapshot/native/shapes.h"

/* Where a pointer in a root lies. */
struct variable_place {
    const char *name;  /* interned */
    uint32_t shape;    /* of the variable; or 0 */
    uint64_t offset;   /* in that */
    bool shows_offset; /* for want of a member's name */
};

struct variables;

struct variables *variables_new(struct heap *heap, struct shapes *shapes);
void variables_free(struct variables *variables);

/* `bytes` is as in struct reference. With no symbol there, the name is the module's. */
struct variable_place variables_in_module(struct variables *variables,
                                          const struct loaded_module *module, uint64_t address,
                                          uint64_t bytes);
/* False if the address is not in a module's thread-local block. */
bool variables_in_thread(struct variables *variables, const struct stopped_thread *thread,
                         uint64_t address, uint64_t bytes, struct variable_place *place);
