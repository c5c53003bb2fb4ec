/* The registers that calls preserve, which a snapshot follows from frame to frame. */
#pragma once

#include "thread/registers.h"

#define CALLEE_SAVED_REGISTERS 6
/* By their DWARF numbers, and from a thread's registers and vector words. */
#define SAVED_REGISTER_NUMBERS      \
    {                               \
        3, DWARF_BP, 12, 13, 14, 15 \
    }
#define SAVED_REGISTER_VALUES(r, v)                                \
    {                                                              \
        (r)->rbx, (r)->rbp, (r)->r12, (r)->r13, (r)->r14, (r)->r15 \
    }
#define SAVED_BP 1
/* There is no link register. */
#define SIGNAL_FRAME_LINK 0

static inline uint64_t registers_link(__attribute__((unused)) const struct thread_registers *r)
{
    return 0;
}

/* These two take the eight bytes at a return address. This is for one in a hook: is it `leave`? */
static inline bool hook_has_frame_record(uint64_t code)
{
    return (uint8_t)code == 0xc9;
}

/* The C library has the code that ends a signal handler, and its unwind rules say what it is. */
static inline bool is_signal_return(__attribute__((unused)) uint64_t code)
{
    return false;
}
