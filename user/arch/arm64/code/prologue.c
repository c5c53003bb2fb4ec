#include "code/prologue.h"

#include <string.h>

#include "code/decoder.h"

#define MATCHES(word, mask, value) (((word) & (mask)) == (value))
#define IS_SYSTEM_CALL(word) MATCHES(word, 0xffe0001fU, 0xd4000001U)
#define IS_ADDRESS(word) MATCHES(word, 0x1f000000U, 0x10000000U) /* adr or adrp */
#define IS_LITERAL_LOAD(word) MATCHES(word, 0x3b000000U, 0x18000000U)
#define IS_BIT_TEST(word) MATCHES(word, 0x7e000000U, 0x36000000U)
#define IS_PAIR_LOAD(word) MATCHES(word, 0x3c400000U, 0x28400000U)
#define FAR_JUMP_BYTES (5 * INSTRUCTION_BYTES)

/* Compilers begin a frame with a subtraction, or with a store that moves sp first. */
static uint32_t bytes_pushed(uint32_t word)
{
    if (word_field(word, 5, 5) != SP)
        return 0;
    if (MATCHES(word, 0xff80001fU, OP_SUBTRACT(SP, 0, 0)))
        return word_field(word, 10, 12) << 12 * word_field(word, 22, 1);
    if (MATCHES(word, 0xffc00000U, 0xa9800000U) || MATCHES(word, 0xffc00000U, 0x6d800000U))
        return -8 * word_signed_field(word, 15, 7);
    return MATCHES(word, 0xfbe00c00U, 0xf8000c00U) ? -word_signed_field(word, 12, 9) : 0;
}

static bool take_instruction(struct elf_file *file, uint64_t size, struct prologue *prologue,
                             GError **error)
{
    struct instruction *moved = &prologue->moved;
    if (prologue->address % INSTRUCTION_BYTES ||
        !instruction_decode(file, prologue->address, moved))
        return failure(error, "it begins with an unknown instruction");
    if (moved->word == OP_PACIASP || moved->word == OP_PACIBSP)
        prologue->signing = moved->word;
    if (prologue->signing || moved->word == OP_BTI_C || moved->word == OP_BTI_JC) {
        prologue->address += INSTRUCTION_BYTES;
        if (size == INSTRUCTION_BYTES || !instruction_decode(file, prologue->address, moved))
            return failure(error, "it is shorter than a branch");
    }
    prologue->pushed = bytes_pushed(moved->word);
    /* An interrupted system call starts again at its old address. */
    if (IS_SYSTEM_CALL(moved->word) ||
        (IS_PAIR_LOAD(moved->word) && word_field(moved->word, 1, 4) == X16 / 2 &&
         word_field(moved->word, 11, 4) == X16 / 2))
        return failure(error, "it begins with an instruction that cannot be moved");
    return moved->flow != FLOW_CALL || moved->target ||
           failure(error, "it begins with an indirect call");
}

struct prologue *prologue_new(struct elf_file *file, uint64_t address, uint64_t size,
                              GError **error)
{
    struct prologue prologue = {.address = address, .size = INSTRUCTION_BYTES};
    return take_instruction(file, size, &prologue, error) ? g_memdup2(&prologue, sizeof prologue)
                                                          : NULL;
}

void prologue_free(struct prologue *prologue)
{
    g_free(prologue);
}

void jump_encode(uint8_t jump[JUMP_SIZE], uint64_t address, uint64_t target)
{
    memcpy(jump, &(uint32_t){OP_BRANCH | distance_field(address, target, 0, 26)}, JUMP_SIZE);
}

uint64_t jump_target(const uint8_t jump[JUMP_SIZE], uint64_t address)
{
    uint32_t word;
    memcpy(&word, jump, sizeof word);
    return MATCHES(word, 0xfc000000U, OP_BRANCH) ? address + 4 * word_signed_field(word, 0, 26) : 0;
}

void veneer_encode(uint8_t veneer[VENEER_SIZE], uint64_t target)
{
    const uint32_t code[] = {0x58000040U | X16 /* ldr x16, . + 8 */, OP_JUMP_TO(X16)};
    memcpy(mempcpy(veneer, code, sizeof code), &target, sizeof target);
}

/* Out of a branch's reach it returns there, as BTI would refuse any other indirect jump. */
static void emit_far_jump(struct assembler *out, uint64_t target, unsigned scratch)
{
    uint64_t end = asm_here(out) + FAR_JUMP_BYTES;
    if (target - asm_here(out) + BRANCH_REACH < 2 * BRANCH_REACH) {
        asm_branch(out, OP_BRANCH, target);
    } else {
        asm_load_number(out, scratch, target);
        asm_word(out, OP_RETURN_TO(scratch));
    }
    while (asm_here(out) < end)
        asm_word(out, OP_NOP);
}

/* The same load, through x17. */
static void emit_literal_load(struct assembler *out, uint32_t word, uint64_t address)
{
    /* By the vector bit and the width: w, x, signed w and a prefetch; s, d and q. */
    static const uint32_t LOADS[] = {0xb9400000, 0xf9400000, 0xb9800000, 0xf9800000,
                                     0xbd400000, 0xfd400000, 0x3dc00000, 0};
    asm_load_number(out, X17, address);
    asm_word(out, LOADS[word_field(word, 26, 1) * 4 + word_field(word, 30, 2)] | X17 << 5 |
                      word_field(word, 0, 5));
}

/* The same test, which now skips the jump back into the function. */
static void emit_test(struct assembler *out, uint32_t word)
{
    unsigned width = IS_BIT_TEST(word) ? 14 : 19;
    asm_word(out, (word & ~(((1U << width) - 1) << 5)) | (1 + FAR_JUMP_BYTES / INSTRUCTION_BYTES)
                                                             << 5);
}

static void emit_moved(struct assembler *out, const struct instruction *moved, uint64_t bias)
{
    if (moved->flow == FLOW_CALL) /* it returns to the old code, where unwinders know their way */
        asm_load_number(out, LR, instruction_end(moved) + bias);
    if (moved->flow == FLOW_CALL || moved->flow == FLOW_JUMP)
        emit_far_jump(out, moved->target + bias, X17);
    else if (moved->flow == FLOW_BRANCH)
        emit_test(out, moved->word);
    else if (IS_ADDRESS(moved->word))
        asm_load_number(out, word_field(moved->word, 0, 5), moved->memory + bias);
    else if (IS_LITERAL_LOAD(moved->word))
        emit_literal_load(out, moved->word, moved->memory + bias);
    else
        asm_word(out, moved->word);
}

/* Whichever of the two the instruction does not load. An `ldp` of both is refused. */
static unsigned free_scratch(uint32_t word)
{
    return word_field(word, 0, 5) == X17 || (IS_PAIR_LOAD(word) && word_field(word, 10, 5) == X17)
               ? X16
               : X17;
}

void prologue_emit(const struct prologue *prologue, uint64_t bias, struct assembler *out,
                   struct cfi_writer *rules)
{
    const struct instruction *moved = &prologue->moved;
    cfi_advance_to(rules, out->code->len);
    cfi_at_entry(rules);
    if (prologue->signing) {
        asm_word(out, prologue->signing);
        cfi_advance_to(rules, out->code->len);
        cfi_toggle_signing(rules);
    }
    if (prologue->size)
        emit_moved(out, moved, bias);
    cfi_advance_to(rules, out->code->len);
    cfi_define_cfa(rules, SP, prologue->pushed);
    emit_far_jump(out, prologue->address + prologue->size + bias, free_scratch(moved->word));
    if (moved->flow == FLOW_BRANCH)
        emit_far_jump(out, moved->target + bias, X17);
    cfi_advance_to(rules, out->code->len);
    if (prologue->signing)
        cfi_toggle_signing(rules);
}
