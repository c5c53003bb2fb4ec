/* One arm64 instruction, as decoder.h gives it. */
#pragma once

#include "code/effects.h"

#define INSTRUCTION_BYTES 4
#define MAX_CALL_SIZE INSTRUCTION_BYTES
/* The most that a PLT entry takes, after any nops: adrp, ldr, add, autia1716 and br. */
#define MAX_STUB_INSTRUCTIONS 5

struct instruction {
    uint64_t address;
    const uint8_t *bytes; /* in the file */
    uint32_t word;
    uint8_t size;
    enum flow flow;
    uint64_t target;
    uint64_t memory;     /* what adr or adrp yields, or where a literal is loaded from; or 0 */
    bool is_nop;         /* bti too */
    bool is_emulated;    /* by the kernel, under a uprobe: plain branches, adr and adrp */
    bool refuses_uprobe; /* the kernel can neither emulate nor single-step it */
    unsigned may_write;  /* REGISTER_ bits; all of them unless it is a plain, known instruction */
    uint32_t written;    /* the same for x0 to x30, and sp as bit 31 */
};

enum register_content {
    CONTENT_UNKNOWN,
    CONTENT_ADDRESS, /* the value */
    CONTENT_LOADED,  /* the word at the value */
    CONTENT_SUM,     /* of two registers */
};

/* What a straight run of instructions has put into each register, towards an indirect jump. */
struct jump_clues {
    uint8_t contents[32]; /* enum register_content */
    uint64_t values[32];
};

/* `width` bits from bit `lowest` up. */
static inline uint32_t word_field(uint32_t word, unsigned lowest, unsigned width)
{
    return word >> lowest & ((1U << width) - 1);
}

static inline int64_t word_signed_field(uint32_t word, unsigned lowest, unsigned width)
{
    int64_t sign = INT64_C(1) << (width - 1);
    return (word_field(word, lowest, width) ^ sign) - sign;
}

/* Fills in all but `bytes`. Any word decodes: an unknown one may write every register. */
void instruction_from_word(uint32_t word, uint64_t address, struct instruction *instruction);
