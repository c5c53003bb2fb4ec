/* Finds direct calls and jumps in x86-64 code quickly, without decoding it. */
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

struct branch_search branch_search_begin(const struct elf_file *file, uint64_t address,
                                         uint64_t size);
/*
 * Gives each one with a 32-bit displacement, and any other bytes that look like one. So a result
 * means something only if its target is known to be the start of a function.
 */
bool branch_search_next(struct branch_search *search, struct branch *branch);
