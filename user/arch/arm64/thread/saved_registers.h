/* The registers that calls preserve, which a snapshot follows from frame to frame. */
#pragma once

#include "thread/registers.h"

/* x19 to x29; and d8 to d15, to which compilers spill pointers. */
#define CALLEE_SAVED_REGISTERS 19
/* By their DWARF numbers, and from a thread's registers and vector words. */
#define SAVED_REGISTER_NUMBERS                                                           \
    {                                                                                    \
        19, 20, 21, 22, 23, 24, 25, 26, 27, 28, DWARF_BP, 72, 73, 74, 75, 76, 77, 78, 79 \
    }
#define SAVED_REGISTER_VALUES(r, v)                                                             \
    {                                                                                           \
        (r)->x[19], (r)->x[20], (r)->x[21], (r)->x[22], (r)->x[23], (r)->x[24], (r)->x[25],     \
            (r)->x[26], (r)->x[27], (r)->x[28], (r)->x[29], (v)[16], (v)[18], (v)[20], (v)[22], \
            (v)[24], (v)[26], (v)[28], (v)[30]                                                  \
    }
#define SAVED_BP 10
#define SIGNAL_FRAME_LINK UCONTEXT_LR

static inline uint64_t registers_link(const struct thread_registers *r)
{
    return r->x[30];
}

/* These two take the eight bytes at a return address. This is for one in a hook. */
static inline bool hook_has_frame_record(__attribute__((unused)) uint64_t code)
{
    return true;
}

/* The vDSO's code that ends a signal handler has no unwind rules: mov x8, #139; svc #0. */
static inline bool is_signal_return(uint64_t code)
{
    return code == 0xd4000001d2801168;
}
