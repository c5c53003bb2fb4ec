#include "code/access.h"

#include <capstone.h>
#include <string.h>

#define VEX_PREFIX 0xc4
#define EVEX_PREFIX 0x62
#define MAP_0F38 2
#define NO_INDEX 4

struct access_decoder {
    csh handle;
    cs_insn *decoded;
    GArray *accesses;
};

/*
 * An instruction with a three-byte VEX or an EVEX prefix. Capstone 4 tells nothing of masks, and
 * takes some index registers for vectors, so these fields are read here.
 */
struct vector_form {
    bool is_evex, is_wide, broadcasts;
    uint8_t map, opcode;
    unsigned length;             /* of its vectors, in bytes */
    unsigned second, mask;       /* registers; mask 0 is none */
    unsigned index, scale_shift; /* `index` has 5 bits where it is a vector */
    uint64_t base;               /* with the displacement, unless that is scaled */
    int scaled_displacement;     /* EVEX counts a short one in operands */
};

/* As instructions number them. */
static const x86_reg REGISTERS[] = {
    X86_REG_RAX, X86_REG_RCX, X86_REG_RDX, X86_REG_RBX, X86_REG_RSP, X86_REG_RBP,
    X86_REG_RSI, X86_REG_RDI, X86_REG_R8,  X86_REG_R9,  X86_REG_R10, X86_REG_R11,
    X86_REG_R12, X86_REG_R13, X86_REG_R14, X86_REG_R15,
};

/* Any other instruction that writes its operand does not read it. */
static const x86_insn MODIFYING[] = {
    X86_INS_ADD,  X86_INS_ADC,     X86_INS_SUB,       X86_INS_SBB,        X86_INS_AND,
    X86_INS_OR,   X86_INS_XOR,     X86_INS_INC,       X86_INS_DEC,        X86_INS_NEG,
    X86_INS_NOT,  X86_INS_SHL,     X86_INS_SAL,       X86_INS_SHR,        X86_INS_SAR,
    X86_INS_ROL,  X86_INS_ROR,     X86_INS_RCL,       X86_INS_RCR,        X86_INS_SHLD,
    X86_INS_BTS,  X86_INS_BTR,     X86_INS_BTC,       X86_INS_SHRD,       X86_INS_XCHG,
    X86_INS_XADD, X86_INS_CMPXCHG, X86_INS_CMPXCHG8B, X86_INS_CMPXCHG16B,
};

/* In these, lane N of the mask governs element N in memory, and the name ends in its type. */
static const char *const LANEWISE[] = {
    "vmov",  "vadd",   "vsub",  "vmul", "vdiv",  "vmin",  "vmax",  "vfm",     "vfnm",
    "vsqrt", "vand",   "vor",   "vxor", "vcmp",  "vpadd", "vpsub", "vblendm", "vpblendm",
    "vpand", "vpmull", "vpxor", "vpor", "vpmin", "vpmax", "vpabs", "vpcmp",
};

static const struct {
    const char *suffix;
    unsigned bytes;
} ELEMENTS[] = {{"ps", 4}, {"pd", 8}, {"ss", 4}, {"sd", 8},
                {"8", 1},  {"16", 2}, {"32", 4}, {"64", 8}};

struct access_decoder *access_decoder_new(void)
{
    struct access_decoder *decoder = g_new(struct access_decoder, 1);
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle) != CS_ERR_OK)
        g_error("capstone cannot decode x86-64");
    cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
    decoder->decoded = cs_malloc(decoder->handle);
    decoder->accesses = g_array_new(FALSE, FALSE, sizeof(struct memory_access));
    return decoder;
}

void access_decoder_free(struct access_decoder *decoder)
{
    cs_free(decoder->decoded, 1);
    cs_close(&decoder->handle);
    g_array_unref(decoder->accesses);
    g_free(decoder);
}

/* `operand` begins at the ModRM byte. False for an address that is relative to rip. */
static bool read_address(const uint8_t *operand, const struct trapped_state *state,
                         struct vector_form *form)
{
    unsigned mode = *operand >> 6, base = *operand & 7, extensions = ~state->code[1];
    bool has_sib = base == 4;
    form->index = NO_INDEX;
    if (has_sib) {
        base = *++operand & 7;
        form->index = (*operand >> 3 & 7) | (extensions >> 3 & 8);
        form->scale_shift = *operand >> 6;
    }
    bool has_base = mode || base != 5;
    int32_t displacement = 0;
    if (mode == 1)
        displacement = operand[1] - (operand[1] & 0x80) * 2;
    else if (mode == 2 || !has_base)
        memcpy(&displacement, operand + 1, sizeof displacement);
    form->base = has_base ? state->registers[base | (extensions >> 2 & 8)] : 0;
    if (mode == 1 && form->is_evex)
        form->scaled_displacement = displacement;
    else
        form->base += displacement;
    return has_base || has_sib;
}

static bool read_vector_form(const struct trapped_state *state, struct vector_form *form)
{
    const uint8_t *code = state->code;
    bool is_evex = *code == EVEX_PREFIX;
    *form = (struct vector_form){
        .is_evex = is_evex,
        .is_wide = code[2] & 0x80,
        .broadcasts = is_evex && (code[3] & 0x10),
        .map = code[1] & 7,
        .opcode = code[3 + is_evex],
        .length = 16 << (is_evex ? MIN(code[3] >> 5 & 3, 2) : code[2] >> 2 & 1),
        .second = ~code[2] >> 3 & 15,
        .mask = is_evex ? code[3] & 7 : 0,
    };
    return (is_evex || *code == VEX_PREFIX) && read_address(code + 4 + is_evex, state, form);
}

static void add(GArray *accesses, struct memory_access access)
{
    struct memory_access *last =
        accesses->len ? &g_array_index(accesses, struct memory_access, accesses->len - 1) : NULL;
    if (last && last->address + last->bytes == access.address && last->writes == access.writes)
        last->bytes += access.bytes;
    else
        g_array_append_val(accesses, access);
}

static bool lane_is_on(const struct trapped_state *state, const struct vector_form *form,
                       unsigned lane, unsigned element)
{
    if (form->is_evex)
        return state->masks[form->mask] >> lane & 1;
    return state->vectors[form->second][(lane + 1) * element - 1] & 0x80;
}

/* Gathers and scatters. The lanes that were done before the fault are off by now. */
static void add_scattered(GArray *accesses, const struct trapped_state *state,
                          const struct vector_form *form)
{
    unsigned element = form->is_wide ? 8 : 4, index_size = form->opcode & 1 ? 8 : 4;
    const uint8_t *indexes =
        state->vectors[form->index | (form->is_evex && !(state->code[3] & 8) ? 16 : 0)];
    uint64_t base = form->base + (int64_t)form->scaled_displacement * element;
    for (unsigned lane = 0; lane < form->length / MAX(element, index_size); lane++) {
        int64_t index = 0;
        memcpy(&index, indexes + (size_t)lane * index_size, index_size);
        uint64_t offset = index_size == 4 ? (int32_t)index : index;
        if (lane_is_on(state, form, lane, element))
            add(accesses, (struct memory_access){base + (offset << form->scale_shift), element,
                                                 !state->is_write, state->is_write});
    }
}

/* The bytes that a bit of the mask stands for; 0 if that is not known. */
static unsigned element_size(const char *name)
{
    bool is_lanewise = false;
    for (size_t i = 0; i < G_N_ELEMENTS(LANEWISE); i++)
        is_lanewise |= g_str_has_prefix(name, LANEWISE[i]);
    if (!is_lanewise)
        return 0;
    static const char INTEGERS[] = "bwdq";
    const char *letter = strchr(INTEGERS, name[strlen(name) - 1]);
    if (g_str_has_prefix(name, "vp"))
        return letter ? 1U << (letter - INTEGERS) : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(ELEMENTS); i++)
        if (g_str_has_suffix(name, ELEMENTS[i].suffix))
            return ELEMENTS[i].bytes;
    return 0;
}

/* vmaskmovps, vmaskmovpd and vpmaskmov; 0 for others. */
static unsigned masked_move_element(const struct vector_form *form)
{
    if (form->is_evex || form->map != MAP_0F38)
        return 0;
    if ((form->opcode & ~3) == 0x2c)
        return form->opcode & 1 ? 8 : 4;
    return (form->opcode & ~2) != 0x8c ? 0 : form->is_wide ? 8 : 4;
}

static bool add_vector(GArray *accesses, const struct trapped_state *state,
                       const struct vector_form *form, const char *name, unsigned size)
{
    unsigned element = masked_move_element(form);
    size = element ? form->length : form->broadcasts ? 4U << form->is_wide : size;
    uint64_t address = form->base + (int64_t)form->scaled_displacement * size;
    if (form->index != NO_INDEX)
        address += state->registers[form->index] << form->scale_shift;
    if (!size || size > sizeof *state->vectors || state->fault_address - address >= size)
        return false;
    /* It has faulted, so an operand that is spread over all lanes is read. */
    if (form->mask && !form->broadcasts && !strstr(name, "broadcast") &&
        !(element = element_size(name)))
        return false;
    for (unsigned at = 0; at < size; at += element ?: size)
        if (!element || lane_is_on(state, form, at / element, element))
            add(accesses, (struct memory_access){address + at, element ?: size, !state->is_write,
                                                 state->is_write});
    return true;
}

static uint64_t register_value(const struct trapped_state *state, const cs_insn *decoded,
                               x86_reg name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(REGISTERS); i++)
        if (REGISTERS[i] == name)
            return state->registers[i];
    return name == X86_REG_RIP ? state->ip + decoded->size : 0;
}

static bool modifies(const cs_insn *decoded)
{
    for (size_t i = 0; i < G_N_ELEMENTS(MODIFYING); i++)
        if (decoded->id == MODIFYING[i])
            return true;
    return false;
}

/* Capstone calls some stores reads, so the direction is the fault's, but for the two of movs. */
static bool add_operands(GArray *accesses, const struct trapped_state *state,
                         const cs_insn *decoded)
{
    const cs_x86 *x86 = &decoded->detail->x86;
    bool is_movs = (x86->opcode[0] & ~1) == 0xa4, explains_fault = false;
    for (unsigned i = 0; i < x86->op_count; i++) {
        const x86_op_mem *memory = &x86->operands[i].mem;
        if (x86->operands[i].type != X86_OP_MEM)
            continue;
        /* An emulator may fault on the load half of an instruction that changes memory. */
        bool writes = is_movs ? memory->base == X86_REG_RDI
                              : state->is_write || (i == 0 && modifies(decoded));
        struct memory_access access = {
            register_value(state, decoded, memory->base) + memory->disp +
                register_value(state, decoded, memory->index) * memory->scale,
            x86->operands[i].size * state->repeats, !writes || modifies(decoded), writes};
        explains_fault |= state->fault_address - access.address < access.bytes;
        g_array_append_val(accesses, access);
    }
    return explains_fault;
}

static unsigned memory_operand_size(const cs_insn *decoded)
{
    const cs_x86 *x86 = &decoded->detail->x86;
    for (unsigned i = 0; i < x86->op_count; i++)
        if (x86->operands[i].type == X86_OP_MEM)
            return x86->operands[i].size;
    return 0;
}

const GArray *access_decoder_run(struct access_decoder *decoder, const struct trapped_state *state)
{
    GArray *accesses = g_array_set_size(decoder->accesses, 0);
    struct vector_form form;
    bool is_vector = read_vector_form(state, &form);
    if (is_vector && form.map == MAP_0F38 &&
        ((form.opcode & ~3) == 0x90 || (form.is_evex && (form.opcode & ~3) == 0xa0))) {
        add_scattered(accesses, state, &form);
        return accesses;
    }

    const uint8_t *code = state->code;
    size_t size = sizeof state->code;
    uint64_t ip = state->ip;
    const cs_insn *decoded = decoder->decoded;
    if (!cs_disasm_iter(decoder->handle, &code, &size, &ip, decoder->decoded))
        return NULL;
    bool is_understood = is_vector ? add_vector(accesses, state, &form, decoded->mnemonic,
                                                memory_operand_size(decoded))
                                   : !form.mask && add_operands(accesses, state, decoded);
    return is_understood ? accesses : NULL;
}
