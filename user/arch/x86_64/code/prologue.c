#include "code/prologue.h"

#include <string.h>

#include "code/decoder.h"
#include "code/flow.h"
#include "machine/constants.h"

#define JMP "\xe9"
#define PUSH_MEMORY "\xff\x35"

/* The condition of a jcc; -1 for loop and jrcxz, which have no long form. */
static int condition_of(const struct instruction *branch)
{
    const uint8_t *end = branch->bytes + branch->size;
    if (branch->size >= 6 && end[-6] == 0x0f && (end[-5] & 0xf0) == 0x80)
        return end[-5] & 0xf;
    return (end[-2] & 0xf0) == 0x70 ? end[-2] & 0xf : -1;
}

/* Where the displacement of a rip-relative operand lies: after its ModRM byte. 0 if not found. */
static unsigned displacement_offset(const struct instruction *instruction)
{
    int32_t displacement = (int32_t)(instruction->memory - instruction_end(instruction));
    for (unsigned at = 2; at + sizeof displacement <= instruction->size; at++)
        if ((instruction->bytes[at - 1] & 0xc7) == 0x05 &&
            !memcmp(instruction->bytes + at, &displacement, sizeof displacement))
            return at;
    return 0;
}

static bool can_move(const struct instruction *instruction, uint64_t jump_end, GError **error)
{
    /* An interrupted system call starts again at its old address. */
    bool is_syscall = instruction->size == 2 && !memcmp(instruction->bytes, "\x0f\x05", 2);
    if (is_syscall || (instruction->flow == FLOW_BRANCH && condition_of(instruction) < 0) ||
        (instruction->is_rip_relative && !displacement_offset(instruction)))
        return failure(error, "it begins with an instruction that cannot be moved");
    /* It returns to the old code, where unwinders know their way. */
    if (instruction->flow == FLOW_CALL && (instruction_end(instruction) < jump_end ||
                                           (!instruction->target && !instruction->is_rip_relative)))
        return failure(error, "it begins with an indirect call");
    return true;
}

static bool is_padding(struct elf_file *file, uint64_t from, uint64_t to)
{
    struct instruction instruction;
    uint64_t start, end;
    for (uint64_t at = from; at < to; at = instruction_end(&instruction))
        if (!instruction_decode(file, at, &instruction) ||
            !(instruction.is_nop || instruction.bytes[0] == BREAKPOINT) ||
            instruction.bytes[0] == 0xf3 /* endbr64 */ ||
            (code_bounds(file, at, &start, &end) && start == at))
            return false;
    return true;
}

static bool check_ways_in(struct elf_file *file, uint64_t address, uint64_t size, GError **error)
{
    OWNED(code_flow) *flow = code_flow_trace(file, address, size);
    for (guint i = 0; i < flow->jump_targets->len; i++)
        if (g_array_index(flow->jump_targets, uint64_t, i) - (address + 1) < JUMP_SIZE - 1)
            return failure(error, "it jumps back into its first %d bytes", JUMP_SIZE);
    return true;
}

static bool take_instructions(struct elf_file *file, struct prologue *prologue, GError **error)
{
    uint64_t at = prologue->address, jump_end = at + JUMP_SIZE;
    if (PAGE_FLOOR(at) != PAGE_FLOOR(jump_end - 1)) /* the jump could be left half written */
        return failure(error, "it begins at the very end of a page");
    while (at < jump_end) {
        struct instruction instruction;
        if (!instruction_decode(file, at, &instruction))
            return failure(error, "it begins with an unknown instruction");
        if (!can_move(&instruction, jump_end, error))
            return false;
        g_array_append_val(prologue->instructions, instruction);
        at = instruction_end(&instruction);
        prologue->size = at - prologue->address;
        if (!instruction_falls_through(&instruction))
            return is_padding(file, at, jump_end) ||
                   failure(error, "it is shorter than a jump, with no padding after it");
    }
    return true;
}

struct prologue *prologue_new(struct elf_file *file, uint64_t address, uint64_t size,
                              GError **error)
{
    struct prologue *prologue = g_new(struct prologue, 1);
    *prologue =
        (struct prologue){address, 0, g_array_new(FALSE, FALSE, sizeof(struct instruction))};
    if (take_instructions(file, prologue, error) && check_ways_in(file, address, size, error))
        return prologue;
    prologue_free(prologue);
    return NULL;
}

void prologue_free(struct prologue *prologue)
{
    g_array_unref(prologue->instructions);
    g_free(prologue);
}

void jump_encode(uint8_t jump[JUMP_SIZE], uint64_t address, uint64_t target)
{
    int32_t displacement = (int32_t)(target - (address + JUMP_SIZE));
    jump[0] = (uint8_t)*JMP;
    memcpy(jump + 1, &displacement, sizeof displacement);
}

uint64_t jump_target(const uint8_t jump[JUMP_SIZE], uint64_t address)
{
    int32_t displacement;
    memcpy(&displacement, jump + 1, sizeof displacement);
    return jump[0] == (uint8_t)*JMP ? address + JUMP_SIZE + displacement : 0;
}

void x86_emit_relative(GByteArray *code, uint64_t base, const char *opcode, uint64_t target)
{
    g_byte_array_append(code, (const uint8_t *)opcode, strlen(opcode));
    int32_t displacement = (int32_t)(target - (base + code->len + sizeof displacement));
    g_byte_array_append(code, (const uint8_t *)&displacement, sizeof displacement);
}

/* Pushes the old return address, which is stored after the jump. */
static void emit_call(const struct instruction *call, uint64_t bias, GByteArray *code,
                      uint64_t base)
{
    const char *jump = call->target ? JMP : "\xff\x25";
    uint64_t stored_at = base + code->len + strlen(PUSH_MEMORY) + 4 + strlen(jump) + 4;
    uint64_t return_address = instruction_end(call) + bias;
    x86_emit_relative(code, base, PUSH_MEMORY, stored_at);
    x86_emit_relative(code, base, jump, (call->target ? call->target : call->memory) + bias);
    g_byte_array_append(code, (const uint8_t *)&return_address, sizeof return_address);
}

static void emit_copy(const struct instruction *instruction, uint64_t bias, GByteArray *code,
                      uint64_t base)
{
    guint start = code->len;
    g_byte_array_append(code, instruction->bytes, instruction->size);
    if (!instruction->is_rip_relative)
        return;
    int32_t displacement = (int32_t)(instruction->memory + bias - (base + code->len));
    memcpy(code->data + start + displacement_offset(instruction), &displacement,
           sizeof displacement);
}

void prologue_emit(const struct prologue *prologue, uint64_t bias, GByteArray *code, uint64_t base,
                   uint64_t moved[JUMP_SIZE])
{
    memset(moved, 0, JUMP_SIZE * sizeof *moved);
    for (guint i = 0; prologue->size && i < prologue->instructions->len; i++) {
        const struct instruction *instruction =
            &g_array_index(prologue->instructions, struct instruction, i);
        moved[instruction->address - prologue->address] = base + code->len;
        if (instruction->flow == FLOW_CALL)
            emit_call(instruction, bias, code, base);
        else if (instruction->flow == FLOW_JUMP)
            x86_emit_relative(code, base, JMP, instruction->target + bias);
        else if (instruction->flow == FLOW_BRANCH)
            x86_emit_relative(code, base,
                              (char[]){0x0f, (char)(0x80 | condition_of(instruction)), 0},
                              instruction->target + bias);
        else
            emit_copy(instruction, bias, code, base);
    }
    x86_emit_relative(code, base, JMP, prologue->address + prologue->size + bias);
}
