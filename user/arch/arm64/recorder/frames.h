/* The frame in which entry.S saves a hooked function's registers. */
#pragma once

#include "abi/recorder_memory.h"

/* The trampoline pushes the last two, which are its frame record. The caller's sp is past them. */
struct saved_registers {
    union {
        uint64_t arguments[ENTRY_REGISTERS];
        uint64_t result;
    };
    uint64_t x9_to_x15[7];
    const struct recorder_site *site;
    uint64_t site_return;
    uint64_t markers[4];
    uint64_t bp, return_address;
};

static inline const struct recorder_site *site_at_entry(const struct saved_registers *saved)
{
    return saved->site;
}

static inline const struct recorder_site *site_at_return(const struct saved_registers *saved)
{
    return saved->site;
}
