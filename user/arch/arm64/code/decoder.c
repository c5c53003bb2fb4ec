/* Every instruction is one word, and a few masks tell its class, so this needs no disassembler. */
#include "code/decoder.h"

#include <string.h>

#define LINK 30
#define STACK 31
#define EVERY_REGISTER UINT32_MAX

enum hint {
    HINT_NOP = 0,
    HINT_XPACLRI = 7,
    HINT_PACIA1716 = 8, /* to autib1716, in steps of 2 */
    HINT_AUTIA1716 = 12,
    HINT_PACIAZ = 24, /* to pacibsp */
    HINT_AUTIAZ = 28, /* to autibsp */
    HINT_BTI = 32,    /* with its targets in bits 1 and 2 */
};

static bool matches(uint32_t word, uint32_t mask, uint32_t value)
{
    return (word & mask) == value;
}

/* In most operands, 31 is the zero register. */
static uint32_t register_at(uint32_t word, unsigned lowest)
{
    return 1U << word_field(word, lowest, 5) & ~(1U << STACK);
}

static uint32_t register_or_stack_at(uint32_t word, unsigned lowest)
{
    return 1U << word_field(word, lowest, 5);
}

static void set_branch(struct instruction *instruction, enum flow flow, unsigned lowest,
                       unsigned width)
{
    instruction->flow = flow;
    instruction->target =
        instruction->address + word_signed_field(instruction->word, lowest, width) * 4;
    instruction->is_emulated = true;
}

/* br, blr and ret, and their forms that authenticate the target. */
static void decode_register_branch(struct instruction *instruction)
{
    static const enum flow FLOWS[] = {FLOW_JUMP_INDIRECT, FLOW_CALL, FLOW_RETURN};
    unsigned operation = word_field(instruction->word, 21, 3);
    instruction->flow = operation < G_N_ELEMENTS(FLOWS) ? FLOWS[operation] : FLOW_TRAP;
    instruction->is_emulated =
        instruction->flow != FLOW_TRAP && matches(instruction->word, 0xff9ffc1f, 0xd61f0000);
    instruction->refuses_uprobe = !instruction->is_emulated;
}

static void decode_hint(struct instruction *instruction)
{
    unsigned hint = word_field(instruction->word, 5, 7);
    bool changes_link = hint == HINT_XPACLRI || (hint & ~7U) == HINT_PACIAZ;
    bool changes_x17 = (hint & ~6U) == HINT_PACIA1716;
    instruction->is_nop = hint == HINT_NOP || (hint & ~6U) == HINT_BTI;
    instruction->written = changes_link ? 1U << LINK : changes_x17 ? 1U << 17 : 0;
    instruction->refuses_uprobe = changes_link  ? hint >= HINT_AUTIAZ
                                  : changes_x17 ? hint >= HINT_AUTIA1716
                                                : !instruction->is_nop;
}

static void decode_control(struct instruction *instruction)
{
    uint32_t word = instruction->word;
    instruction->written = 0;
    if (matches(word, 0x7c000000, 0x14000000)) { /* b, bl */
        set_branch(instruction, word >> 31 ? FLOW_CALL : FLOW_JUMP, 0, 26);
    } else if (matches(word, 0x7e000000, 0x34000000)) { /* cbz, cbnz */
        set_branch(instruction, FLOW_BRANCH, 5, 19);
    } else if (matches(word, 0x7e000000, 0x36000000)) { /* tbz, tbnz */
        set_branch(instruction, FLOW_BRANCH, 5, 14);
    } else if (matches(word, 0xff000000, 0x54000000)) { /* b.cond, and with bit 4 bc.cond */
        set_branch(instruction, FLOW_BRANCH, 5, 19);
        instruction->refuses_uprobe = word & 0x10;
        instruction->is_emulated = !instruction->refuses_uprobe;
    } else if (matches(word, 0xfe000000, 0xd6000000)) {
        decode_register_branch(instruction);
    } else if (matches(word, 0xfffff01f, 0xd503201f)) {
        decode_hint(instruction);
    } else if (matches(word, 0xfff00000, 0xd5300000)) { /* mrs */
        instruction->written = register_at(word, 0);
    } else if (!matches(word, 0xfffff01f, 0xd503301f)) { /* not a barrier */
        bool is_exception = matches(word, 0xff000000, 0xd4000000);
        bool is_svc = matches(word, 0xffe0001f, 0xd4000001);
        instruction->flow = is_exception && !is_svc ? FLOW_TRAP : FLOW_NEXT;
        instruction->written = EVERY_REGISTER;
        instruction->refuses_uprobe = true;
    }
    if (instruction->flow == FLOW_CALL)
        instruction->written = EVERY_REGISTER;
}

static void decode_immediate(struct instruction *instruction)
{
    uint32_t word = instruction->word;
    /* add, sub and the logical ones can write sp, unless they set the flags. */
    bool takes_stack = matches(word, 0x3f000000, 0x11000000) ||
                       (matches(word, 0x1f800000, 0x12000000) && word_field(word, 29, 2) != 3);
    instruction->written = takes_stack ? register_or_stack_at(word, 0) : register_at(word, 0);
    if (!matches(word, 0x1f000000, 0x10000000))
        return;
    int64_t distance = word_signed_field(word, 5, 19) * 4 + word_field(word, 29, 2);
    instruction->memory = word >> 31 ? (instruction->address & ~UINT64_C(0xfff)) + distance * 0x1000
                                     : instruction->address + distance;
    instruction->is_emulated = true;
}

static void decode_register_operation(struct instruction *instruction)
{
    uint32_t word = instruction->word;
    if (matches(word, 0x1fe00000, 0x1a400000)) /* ccmp, ccmn */
        instruction->written = 0;
    else if (matches(word, 0x3fe00000, 0x0b200000)) /* add, sub with an extended register */
        instruction->written = register_or_stack_at(word, 0);
    else
        instruction->written = register_at(word, 0);
}

static void decode_transfer(struct instruction *instruction)
{
    uint32_t word = instruction->word;
    uint32_t base = register_or_stack_at(word, 5);
    bool is_vector = word >> 26 & 1;
    uint32_t first = is_vector ? 0 : register_at(word, 0);
    if (matches(word, 0x3b000000, 0x18000000)) { /* a literal */
        instruction->memory = instruction->address + word_signed_field(word, 5, 19) * 4;
        instruction->written = first;
        /* Older kernels accept it, and then fault on the program's memory. */
        instruction->refuses_uprobe = true;
    } else if (matches(word, 0x3a000000, 0x28000000)) { /* a pair */
        uint32_t loaded = is_vector ? 0 : first | register_at(word, 10);
        instruction->written = (word >> 22 & 1 ? loaded : 0) | (word >> 23 & 1 ? base : 0);
    } else if (matches(word, 0x3b000000, 0x39000000) || matches(word, 0x3b200c00, 0x38200800)) {
        instruction->written = word_field(word, 22, 2) ? first : 0;
    } else if (matches(word, 0x3b200000, 0x38000000)) { /* unscaled, or with write-back */
        instruction->written = (word_field(word, 22, 2) ? first : 0) | (word >> 10 & 1 ? base : 0);
    } else { /* the exclusive ones and those that copy or set memory cannot be stepped */
        instruction->refuses_uprobe =
            matches(word, 0x3f800000, 0x08000000) || matches(word, 0x3b200c00, 0x19000400);
    }
}

static bool names_link(uint32_t word)
{
    return word_field(word, 0, 5) == LINK || word_field(word, 5, 5) == LINK ||
           word_field(word, 10, 5) == LINK || word_field(word, 16, 5) == LINK;
}

static unsigned call_state_among(uint32_t written)
{
    uint32_t arguments = written & (REGISTER_ALL / REGISTER_FIRST_ARGUMENT);
    return (written >> STACK ? REGISTER_STACK : 0) | (written >> 29 & 3 ? REGISTER_FRAME : 0) |
           arguments * REGISTER_FIRST_ARGUMENT;
}

void instruction_from_word(uint32_t word, uint64_t address, struct instruction *instruction)
{
    *instruction = (struct instruction){
        .address = address, .word = word, .size = INSTRUCTION_BYTES, .written = EVERY_REGISTER};
    if (!word_field(word, 16, 16)) { /* udf, which is also a linker's fill */
        instruction->flow = FLOW_TRAP;
        instruction->refuses_uprobe = true;
    } else if (matches(word, 0x1c000000, 0x10000000)) {
        decode_immediate(instruction);
    } else if (matches(word, 0x1c000000, 0x14000000)) {
        decode_control(instruction);
    } else if (matches(word, 0x0a000000, 0x08000000)) {
        decode_transfer(instruction);
    } else if (matches(word, 0x0e000000, 0x0a000000)) {
        decode_register_operation(instruction);
    }
    instruction->may_write = call_state_among(instruction->written);
    /* A copy of the link register would escape a uretprobe that is placed after it. */
    if (instruction->flow == FLOW_NEXT && !instruction->is_nop && names_link(word))
        instruction->may_write |= REGISTER_FRAME;
}

bool instruction_decode(struct elf_file *file, uint64_t address, struct instruction *instruction)
{
    size_t available;
    const uint8_t *bytes = elf_file_bytes(file, address, &available);
    uint32_t word;
    if (!bytes || available < sizeof word || address % sizeof word)
        return false;
    memcpy(&word, bytes, sizeof word);
    instruction_from_word(word, address, instruction);
    instruction->bytes = bytes;
    return true;
}

bool code_ends_in_call(const uint8_t bytes[MAX_CALL_SIZE])
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    struct instruction instruction;
    instruction_from_word(word, 0, &instruction);
    return instruction.flow == FLOW_CALL;
}
