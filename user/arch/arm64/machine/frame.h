/* The registers that a stack walk follows, and how a rule for them is packed. Freestanding. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    DWARF_BP = 29,
    DWARF_RA = 30,
    DWARF_SP = 31
};

/* Offsets in a signal frame, from its sp: a siginfo_t, and then the ucontext_t. */
#define UCONTEXT_BP 544
#define UCONTEXT_LR 552
#define UCONTEXT_SP 560
#define UCONTEXT_IP 568
/* A call leaves its return address in the link register. */
#define CALL_PUSH_BYTES 0
/* The frame record may lie anywhere in its frame, so it does not tell the caller's sp. */
#define FRAME_RECORD_IS_AT_TOP false

struct frame_registers {
    uint64_t ip; /* may carry FRAME_IS_EXACT */
    uint64_t sp, bp;
    uint64_t lr; /* with FRAME_IS_EXACT, the link register; otherwise 0 or LINK_SP_IS_GUESSED */
};

/* The frame was reached through a frame record alone, and its true sp may be higher. */
#define LINK_SP_IS_GUESSED 1

static inline uint64_t frame_link(const struct frame_registers *frame)
{
    return frame->lr;
}

static inline void frame_set_link(struct frame_registers *frame, uint64_t value)
{
    frame->lr = value;
}

/* Takes the pointer authentication code off a return address. */
#ifdef __bpf__
static inline uint64_t host_code_mask(void); /* code_address(CODE_ADDRESS_BITS) */

static inline uint64_t code_address(uint64_t address)
{
    return address & host_code_mask();
}
#else
static inline uint64_t code_address(uint64_t address)
{
    register uint64_t link __asm__("x30") = address;
    __asm__("hint 7" : "+r"(link)); /* xpaclri, which older processors skip */
    return link;
}
#endif

/* Those below the one that selects the kernel's half. */
#define CODE_ADDRESS_BITS ((UINT64_C(1) << 55) - 1)

/*
 * From the low bits up: an enum rule_kind (3); an enum rule_pair (2); RULE_FROM_BASE (1); the place
 * of the pair (6) and the offset (20), both in words. Compilers save x29 and x30 side by side, near
 * the top of the frame or, as GCC does, near its base.
 */
typedef uint32_t unwind_rule;

enum rule_pair {
    PAIR_RA,      /* at the place, unless that is 0 */
    PAIR_RECORD,  /* and bp one word below it */
    PAIR_PADDED,  /* and bp two words below it */
    PAIR_ONLY_BP, /* at the place */
};

#define RULE_KIND_MASK 7
#define RULE_FROM_BASE 32
#define RULE_MAX_PLACE (63U * 8)
#define RULE_MAX_OFFSET (((1U << 20) - 1) * 8)
#define RULE_MAX_SLOT RULE_MAX_OFFSET

/*
 * All are multiples of 8. A slot is the distance below the CFA at which the caller's bp or the
 * return address is saved, or 0 while that is in its register. Returns 0 if they do not fit.
 */
static inline unwind_rule rule_make(unsigned kind, uint32_t offset, uint32_t bp_slot,
                                    uint32_t ra_slot)
{
    uint32_t slot = ra_slot ? ra_slot : bp_slot, gap = bp_slot - ra_slot;
    bool from_base = slot > RULE_MAX_PLACE;
    uint32_t place = from_base ? offset - slot : slot;
    if (place > RULE_MAX_PLACE || (bp_slot && ra_slot && gap != 8 && gap != 16))
        return 0;
    uint32_t pair = !bp_slot ? PAIR_RA : ra_slot ? gap / 8 : PAIR_ONLY_BP;
    return kind | pair << 3 | from_base * RULE_FROM_BASE | place << 3 | offset << 9;
}

static inline uint32_t rule_offset(unwind_rule rule)
{
    return rule >> 12 << 3;
}

static inline uint32_t rule_pair_slot(unwind_rule rule)
{
    uint32_t place = rule >> 3 & RULE_MAX_PLACE;
    return rule & RULE_FROM_BASE ? rule_offset(rule) - place : place;
}

static inline uint32_t rule_bp_slot(unwind_rule rule)
{
    uint32_t pair = rule >> 3 & 3;
    return pair == PAIR_RA ? 0 : rule_pair_slot(rule) + (pair == PAIR_ONLY_BP ? 0 : pair * 8);
}

/* With no rule, that of a frame record. */
static inline uint32_t rule_ra_slot(unwind_rule rule)
{
    return !rule ? 8 : (rule >> 3 & 3) == PAIR_ONLY_BP ? 0 : rule_pair_slot(rule);
}
