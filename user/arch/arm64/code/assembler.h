/* Writes the few arm64 instructions that hooks are made of. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Any call may change x16 and x17, so no function expects anything in them. */
enum {
    X16 = 16,
    X17 = 17,
    FP = 29,
    LR = 30,
    SP = 31
};

#define OP_BRANCH 0x14000000U
#define OP_BRANCH_AND_LINK 0x94000000U
#define OP_RETURN_TO(reg) (0xd65f0000U | (reg) << 5)
#define OP_JUMP_TO(reg) (0xd61f0000U | (reg) << 5)
#define OP_CALL_TO(reg) (0xd63f0000U | (reg) << 5)
#define OP_MOVE(to, from) (0xaa0003e0U | (from) << 16 | (to))
/* These take sp too. Their numbers must be under 4096, and offsets multiples of 8. */
#define OP_ADD(to, from, number) (0x91000000U | (number) << 10 | (from) << 5 | (to))
#define OP_SUBTRACT(to, from, number) (0xd1000000U | (number) << 10 | (from) << 5 | (to))
#define OP_LOAD(reg, base, offset) (0xf9400000U | (offset) / 8 << 10 | (base) << 5 | (reg))
#define OP_STORE(reg, base, offset) (0xf9000000U | (offset) / 8 << 10 | (base) << 5 | (reg))

/* Processors without pointer authentication or BTI skip these. */
#define OP_HINT(number) (0xd503201fU | (number) << 5)
#define OP_NOP OP_HINT(0)
#define OP_XPACLRI OP_HINT(7)
#define OP_PACIA1716 OP_HINT(8)
#define OP_PACIASP OP_HINT(25)
#define OP_PACIBSP OP_HINT(27)
#define OP_AUTIASP OP_HINT(29)
#define OP_AUTIBSP OP_HINT(31)
#define OP_BTI_C OP_HINT(34)
#define OP_BTI_JC OP_HINT(38)

#define BRANCH_REACH (UINT64_C(1) << 27)

/* `code` will lie at `base`. */
struct assembler {
    GByteArray *code;
    uint64_t base;
};

static inline uint64_t asm_here(const struct assembler *out)
{
    return out->base + out->code->len;
}

static inline void asm_bytes(struct assembler *out, const void *bytes, size_t size)
{
    g_byte_array_append(out->code, bytes, size);
}

static inline void asm_word(struct assembler *out, uint32_t word)
{
    asm_bytes(out, &word, sizeof word);
}

/* The distance in words, as a field of that width and lowest bit. */
static inline uint32_t distance_field(uint64_t from, uint64_t to, unsigned lowest, unsigned width)
{
    return ((to - from) >> 2 & ((1U << width) - 1)) << lowest;
}

/* OP_BRANCH or OP_BRANCH_AND_LINK, within BRANCH_REACH. */
static inline void asm_branch(struct assembler *out, uint32_t operation, uint64_t target)
{
    asm_word(out, operation | distance_field(asm_here(out), target, 0, 26));
}

/* These two reach 1 MiB. */
static inline void asm_load_from(struct assembler *out, unsigned reg, uint64_t address)
{
    asm_word(out, 0x58000000U | distance_field(asm_here(out), address, 5, 19) | reg);
}

static inline void asm_take_address(struct assembler *out, unsigned reg, uint64_t address)
{
    asm_word(out, 0x10000000U | distance_field(asm_here(out), address, 5, 19) | reg);
}

/* Always in four instructions, so that the code's size does not depend on addresses. */
static inline void asm_load_number(struct assembler *out, unsigned reg, uint64_t value)
{
    for (unsigned part = 0; part < 4; part++) /* movz, then movk */
        asm_word(out, (part ? 0xf2800000U : 0xd2800000U) | part << 21 |
                          (uint32_t)(uint16_t)(value >> 16 * part) << 5 | reg);
}
