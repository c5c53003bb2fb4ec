/* How to get from a frame to its caller on x86-64, in 32 bits. Freestanding. */
#pragma once

#include <stdint.h>

/* The CFA is the caller's rsp. The return address lies just below it, signal frames aside. */
enum rule_kind {
    RULE_MISSING,     /* no .eh_frame entry covers the address: try the frame pointer */
    RULE_SP,          /* CFA = rsp + offset */
    RULE_BP,          /* CFA = rbp + offset */
    RULE_REALIGNED,   /* CFA = *(rbp - offset), and the caller's rbp is at *rbp */
    RULE_PLT,         /* CFA = rsp + 8, and 8 more once (rip & 15) >= offset / 8 */
    RULE_SIGNAL,      /* rsp points at a ucontext_t */
    RULE_OUTERMOST,   /* the thread's first frame */
    RULE_UNSUPPORTED, /* an entry that these kinds cannot express */
};

typedef uint32_t unwind_rule;

#define RULE_MAX_OFFSET (((1U << 21) - 1) * 8)
#define RULE_MAX_BP_SLOT (255U * 8)

/* Both are multiples of 8. The caller's rbp is at CFA - bp_slot, or unchanged when that is 0. */
static inline unwind_rule rule_make(enum rule_kind kind, uint32_t offset, uint32_t bp_slot)
{
    return kind | bp_slot | offset << 8;
}

static inline enum rule_kind rule_kind(unwind_rule rule)
{
    return (enum rule_kind)(rule & 7);
}

static inline uint32_t rule_bp_slot(unwind_rule rule)
{
    return rule & RULE_MAX_BP_SLOT;
}

static inline uint32_t rule_offset(unwind_rule rule)
{
    return rule >> 11 << 3;
}

/* A rule holds from its ELF address to the next row's. */
struct unwind_row {
    uint32_t address;
    unwind_rule rule;
};
