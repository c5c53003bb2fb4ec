/* Where a core file has a thread's registers. */
#pragma once

#include <elf.h>

#include "thread/registers.h"

/* See struct register_note. These are the low and the high halves of the vector registers. */
#define REGISTER_NOTES                         \
    {                                          \
        {NT_FPREGSET, 160, 256, true, 0},      \
        {                                      \
            NT_X86_XSTATE, 576, 256, true, 256 \
        }                                      \
    }

/* The status already says which system call a thread is in. */
static inline void registers_find_call(__attribute__((unused)) struct thread_registers *r,
                                       __attribute__((unused)) uint64_t code)
{
}
