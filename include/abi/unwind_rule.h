/* How to get from a frame to its caller, in 32 bits, and where rules come from. Freestanding. */
#pragma once

#include "machine/frame.h"

/* The CFA is the caller's sp; bp is the frame pointer. See rule_make() for the saved registers. */
enum rule_kind {
    RULE_MISSING,     /* no .eh_frame entry covers the address: try the frame pointer */
    RULE_SP,          /* CFA = sp + offset */
    RULE_BP,          /* CFA = bp + offset */
    RULE_REALIGNED,   /* CFA = *(bp - offset), and the caller's bp is at *bp */
    RULE_PLT,         /* CFA = sp + 8, and 8 more once (ip & 15) >= offset / 8 */
    RULE_SIGNAL,      /* the registers are in a ucontext_t; with an offset, see below */
    RULE_OUTERMOST,   /* the thread's first frame */
    RULE_UNSUPPORTED, /* an entry that these kinds cannot express */
};

/* The caller's frame lies on another stack: Go's, under a call of C. See walk.h. */
#define RULE_OTHER_STACK rule_make(RULE_SIGNAL, 16, 16, 8)

static inline enum rule_kind rule_kind(unwind_rule rule)
{
    return (enum rule_kind)(rule & RULE_KIND_MASK);
}

/* Whether the stack holds more than at the function's entry, which it does not at a tail call. */
static inline bool rule_has_frame(unwind_rule rule)
{
    enum rule_kind kind = rule_kind(rule);
    return kind == RULE_BP || kind == RULE_REALIGNED ||
           (kind == RULE_SP && rule_offset(rule) > CALL_PUSH_BYTES);
}

/* A rule holds from its ELF address to the next row's. */
struct unwind_row {
    uint32_t address;
    unwind_rule rule;
};

/* As in .eh_frame_hdr: both are relative to the table's base. */
struct cfi_table_entry {
    int32_t start, fde;
};

/*
 * The pointers say where the bytes can be read. The addresses, here and in every call, are the
 * file's own, so a copy serves a traced process once its two pointers are changed.
 */
struct cfi_source {
    const uint8_t *frames;
    uint64_t frames_size, frames_address;
    const struct cfi_table_entry *table; /* sorted by start */
    uint64_t table_count, table_base;
};
