/* The registers that a stack walk follows, and how a rule for them is packed. Freestanding. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    DWARF_BP = 6,
    DWARF_SP = 7,
    DWARF_RA = 16
};

/* Offsets in the ucontext_t of a signal frame, from that frame's sp. */
#define UCONTEXT_BP 120
#define UCONTEXT_SP 160
#define UCONTEXT_IP 168
#define UCONTEXT_LR 0 /* there is none */
/* What a call pushes. Until it returns, its return address is this far below the caller's sp. */
#define CALL_PUSH_BYTES 8
/* The caller's sp is just above the frame record. */
#define FRAME_RECORD_IS_AT_TOP true

struct frame_registers {
    uint64_t ip; /* may carry FRAME_IS_EXACT */
    uint64_t sp, bp;
};

/* There is no link register, and a return address is never signed. */
#define LINK_SP_IS_GUESSED 1
#define CODE_ADDRESS_BITS UINT64_MAX

static inline uint64_t frame_link(__attribute__((unused)) const struct frame_registers *frame)
{
    return 0;
}

static inline void frame_set_link(__attribute__((unused)) struct frame_registers *frame,
                                  __attribute__((unused)) uint64_t value)
{
}

static inline uint64_t code_address(uint64_t address)
{
    return address;
}

/* The low bits hold an enum rule_kind. */
typedef uint32_t unwind_rule;

#define RULE_KIND_MASK 7
#define RULE_MAX_OFFSET (((1U << 21) - 1) * 8)
#define RULE_MAX_SLOT (255U * 8)

/*
 * All are multiples of 8. A slot is the distance below the CFA at which the caller's bp or the
 * return address is saved, or 0 while that is in its register. Returns 0 if they do not fit.
 */
static inline unwind_rule rule_make(unsigned kind, uint32_t offset, uint32_t bp_slot,
                                    uint32_t ra_slot)
{
    return ra_slot == CALL_PUSH_BYTES ? kind | bp_slot | offset << 8 : 0;
}

static inline uint32_t rule_offset(unwind_rule rule)
{
    return rule >> 11 << 3;
}

static inline uint32_t rule_bp_slot(unwind_rule rule)
{
    return rule & RULE_MAX_SLOT;
}

static inline uint32_t rule_ra_slot(__attribute__((unused)) unwind_rule rule)
{
    return CALL_PUSH_BYTES;
}
