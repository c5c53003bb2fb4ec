/* Finds direct calls and jumps quickly, without following the code. */
#pragma once

#include "binary/elf_file.h"

struct branch_search {
    const uint8_t *bytes;
    uint64_t address;
    size_t size, position;
};

struct branch {
    uint64_t target;
    bool is_call;
};

static inline struct branch_search branch_search_begin(const struct elf_file *file,
                                                       uint64_t address, uint64_t size)
{
    size_t available = 0;
    const uint8_t *bytes = elf_file_bytes(file, address, &available);
    return (struct branch_search){bytes, address, bytes ? MIN(size, available) : 0, 0};
}

/*
 * Gives each one that can reach another function, and any other bytes that look like one. So a
 * result means something only if its target is known to be the start of a function.
 */
bool branch_search_next(struct branch_search *search, struct branch *branch);
