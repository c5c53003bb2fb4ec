#include "code/decoder.h"

#include <capstone.h>
#include <string.h>

#include "binary/elf_layout.h"

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define EVEX_PREFIX 0x62

#if CS_API_MAJOR < 5
#define X86_INS_UD1 X86_INS_UD2B
#endif

struct decoder {
    csh handle;
    cs_insn *decoded;
};

/* In the order of the REGISTER_ bits. */
static const x86_reg register_names[][5] = {
    {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL},
    {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
    {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
    {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
    {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
    {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
    {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B},
    {X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B},
};

/* These write only their first operand and the flags. Capstone's own lists have gaps. */
static const x86_insn plain_instructions[] = {
    X86_INS_MOV, X86_INS_MOVABS, X86_INS_MOVZX, X86_INS_MOVSX, X86_INS_MOVSXD, X86_INS_LEA,
    X86_INS_ADD, X86_INS_SUB,    X86_INS_AND,   X86_INS_OR,    X86_INS_XOR,    X86_INS_NOT,
    X86_INS_NEG, X86_INS_INC,    X86_INS_DEC,   X86_INS_SHL,   X86_INS_SHR,    X86_INS_SAR,
};

static void decoder_free(void *data)
{
    struct decoder *decoder = data;
    cs_free(decoder->decoded, 1);
    cs_close(&decoder->handle);
    g_free(decoder);
}

static struct decoder *decoder_of(struct elf_file *file)
{
    struct decoder *decoder = g_datalist_get_data(&file->derived, "decoder");
    csh handle;
    if (decoder || cs_open(CS_ARCH_X86, CS_MODE_64, &handle) != CS_ERR_OK)
        return decoder;
    cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
    decoder = g_new(struct decoder, 1);
    *decoder = (struct decoder){handle, cs_malloc(handle)};
    g_datalist_set_data_full(&file->derived, "decoder", decoder, decoder_free);
    return decoder;
}

static unsigned register_bit(x86_reg name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(register_names); i++)
        for (size_t j = 0; j < G_N_ELEMENTS(register_names[i]); j++)
            if (register_names[i][j] == name)
                return 1U << i;
    return 0;
}

static unsigned registers_written(const cs_insn *decoded)
{
    if (decoded->id == X86_INS_CMP || decoded->id == X86_INS_TEST || decoded->id == X86_INS_NOP)
        return 0;
    const cs_x86_op *first = &decoded->detail->x86.operands[0];
    for (size_t i = 0; i < G_N_ELEMENTS(plain_instructions); i++)
        if (decoded->id == plain_instructions[i] && first->type == X86_OP_REG)
            return register_bit(first->reg);
    return REGISTER_ALL;
}

static enum flow flow_of(csh handle, const cs_insn *decoded)
{
    switch (decoded->id) {
    case X86_INS_RET:
        return FLOW_RETURN;
    case X86_INS_CALL:
        return FLOW_CALL;
    case X86_INS_JMP:
        return decoded->detail->x86.operands[0].type == X86_OP_IMM ? FLOW_JUMP : FLOW_JUMP_INDIRECT;
    case X86_INS_LJMP:
    case X86_INS_RETF:
    case X86_INS_RETFQ:
    case X86_INS_IRETQ:
        return FLOW_JUMP_INDIRECT;
    case X86_INS_UD2:
    case X86_INS_HLT:
    case X86_INS_INT3:
        return FLOW_TRAP;
    case X86_INS_LOOP:
    case X86_INS_LOOPE:
    case X86_INS_LOOPNE:
    case X86_INS_XBEGIN:
        return FLOW_BRANCH;
    default:
        return cs_insn_group(handle, decoded, CS_GRP_JUMP) ? FLOW_BRANCH : FLOW_NEXT;
    }
}

/* Only the forms with no prefix, which every kernel that emulates any of them accepts. */
static bool is_emulated(const struct instruction *instruction)
{
    const uint8_t *bytes = instruction->bytes;
    bool is_push = (bytes[bytes[0] == 0x41] & 0xf8) == 0x50;
    bool is_jcc = (bytes[0] & 0xf0) == 0x70 || (bytes[0] == 0x0f && (bytes[1] & 0xf0) == 0x80);
    return is_push || is_jcc || bytes[0] == 0x90 || bytes[0] == 0xe8 || bytes[0] == 0xe9 ||
           bytes[0] == 0xeb;
}

static void read_memory_operand(x86_insn id, const x86_op_mem *operand,
                                struct instruction *instruction)
{
    if (operand->base == X86_REG_RIP) {
        instruction->is_rip_relative = true;
        instruction->memory = instruction_end(instruction) + operand->disp;
        instruction->switch_step = id == X86_INS_LEA ? SWITCH_TAKE_ADDRESS : SWITCH_NONE;
    } else if (id == X86_INS_MOVSXD && operand->scale == 4) {
        instruction->switch_step = SWITCH_LOAD_OFFSET;
    } else if (operand->base == X86_REG_INVALID && operand->segment == X86_REG_INVALID) {
        instruction->memory = operand->disp;
        if (operand->scale == 8 && (id == X86_INS_JMP || id == X86_INS_MOV))
            instruction->switch_step = SWITCH_LOAD_ABSOLUTE;
    }
}

static void read_operands(const cs_insn *decoded, struct instruction *instruction)
{
    const cs_x86 *x86 = &decoded->detail->x86;
    for (unsigned i = 0; i < x86->op_count; i++) {
        const cs_x86_op *operand = &x86->operands[i];
        if (operand->type == X86_OP_MEM)
            read_memory_operand(decoded->id, &operand->mem, instruction);
        else if (operand->type == X86_OP_IMM && instruction->flow != FLOW_NEXT)
            instruction->target = operand->imm;
    }
    if (decoded->id == X86_INS_ADD && x86->operands[0].type == X86_OP_REG &&
        x86->operands[1].type == X86_OP_REG)
        instruction->switch_step = SWITCH_ADD;
}

/*
 * Capstone 4 gets the length of some AVX-512 instructions wrong, and of ud0 and ud1. Two zeros
 * decode, but they are a linker's fill and never compiled code.
 */
static bool is_certain(const cs_insn *decoded)
{
    const uint8_t *bytes = decoded->bytes;
    size_t prefixes = 0;
    while (prefixes + 1 < decoded->size && bytes[prefixes] &&
           strchr("\x26\x2e\x36\x3e\x64\x65\x67", bytes[prefixes]))
        prefixes++;
    return bytes[prefixes] != EVEX_PREFIX && decoded->id != X86_INS_UD1 &&
           decoded->id != X86_INS_UD0 && (bytes[0] || bytes[1]);
}

bool instruction_decode(struct elf_file *file, uint64_t address, struct instruction *instruction)
{
    size_t available;
    const uint8_t *bytes = elf_file_bytes(file, address, &available);
    if (!bytes)
        return false;
    *instruction = (struct instruction){.address = address, .bytes = bytes};
    if (available >= strlen(ENDBR64) && !memcmp(bytes, ENDBR64, strlen(ENDBR64))) {
        instruction->size = strlen(ENDBR64);
        instruction->is_nop = true;
        return true;
    }
    struct decoder *decoder = decoder_of(file);
    if (!decoder ||
        !cs_disasm_iter(decoder->handle, &bytes, &available, &address, decoder->decoded) ||
        !is_certain(decoder->decoded))
        return false;
    const cs_insn *decoded = decoder->decoded;
    instruction->size = (uint8_t)decoded->size;
    instruction->flow = flow_of(decoder->handle, decoded);
    instruction->is_nop = decoded->id == X86_INS_NOP;
    instruction->is_emulated = is_emulated(instruction);
    instruction->may_write = registers_written(decoded);
    read_operands(decoded, instruction);
    return true;
}

bool code_ends_in_call(const uint8_t bytes[MAX_CALL_SIZE])
{
    for (size_t size = 2; size <= MAX_CALL_SIZE; size++) {
        const uint8_t *call = bytes + MAX_CALL_SIZE - size;
        if (size == 5 ? call[0] == 0xe8 : call[0] == 0xff && (call[1] & 0x38) == 0x10)
            return true;
    }
    return false;
}
