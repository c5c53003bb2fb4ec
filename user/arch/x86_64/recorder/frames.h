/* The frame in which entry.S saves a hooked function's registers. */
#pragma once

#include "abi/recorder_memory.h"

/* As entry.S pushes them. The caller's sp points just past them. */
struct saved_registers {
    uint64_t arguments[REGISTER_ARGUMENTS];
    uint64_t r10, r11, result, bp;
    const uint8_t *site_return;
    uint64_t return_address;
};

/* A trampoline follows its site, and begins with the 6 bytes of `call *enter(%rip)`. */
static inline const struct recorder_site *site_at_entry(const struct saved_registers *saved)
{
    return (const struct recorder_site *)(saved->site_return - 6) - 1;
}

/* Its call to `leave` is followed by `ret`, and then by the distance back to the site. */
static inline const struct recorder_site *site_at_return(const struct saved_registers *saved)
{
    return (const void *)(saved->site_return - *(const uint32_t *)(saved->site_return + 1));
}
