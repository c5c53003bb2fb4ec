/* Where a core file has a thread's registers. */
#pragma once

#include <elf.h>
#include <stddef.h>

#include "thread/registers.h"

/* See struct register_note. */
#define REGISTER_NOTES                                                                 \
    {                                                                                  \
        {NT_FPREGSET, 0, 512, true, 0},                                                \
        {                                                                              \
            NT_ARM_TLS, 0, 8, false, offsetof(struct thread_registers, thread_pointer) \
        }                                                                              \
    }

/*
 * The kernel forgets a thread's system call before it dumps it, and leaves ip at the `svc` or after
 * it. `code` has the instruction before ip, and the one at it.
 */
static inline void registers_find_call(struct thread_registers *r, uint64_t code)
{
    const uint32_t svc = 0xd4000001;
    if ((uint32_t)code == svc || code >> 32 == svc)
        r->call = r->x[8];
}
