/* Where the local variables of a stack frame lie. */
#pragma once

#include "binary/dwarf_index.h"

struct frame_access {
    uint64_t cfa;
    /* By its DWARF number. False if it is not known. */
    bool (*read_register)(void *context, uint64_t number, uint64_t *value);
    uint64_t (*read_word)(void *context, uint64_t address);
    void *context;
};

/* An optimizer may keep the parts of a variable in different places. */
struct local_piece {
    Dwarf_Die variable;
    Dwarf_Die function; /* which may be inlined */
    uint64_t offset;    /* in the variable */
    uint64_t size;      /* 0 for all of it */
    bool is_in_memory;
    uint64_t value; /* its address, if it is in memory */
};

/* struct local_piece for the frame at an ELF address, outer scopes first. Unref it. */
GArray *dwarf_locals_at(struct dwarf_index *index, uint64_t address,
                        const struct frame_access *frame);
