/* Runs an FDE's instructions, following only the CFA, bp and the return address (ra). */
#include "unwind/cfi.h"

#include <dwarf.h>

/* DW_CFA_advance_loc, _offset and _restore hold an operand in these bits. */
#define CFA_OPERAND 0x3f
#define OP_BP_PLUS (DW_OP_breg0 + DWARF_BP)

/* sp + 8 + ((ip & 15) >= N) * 8: the bytes before N and after it, as little-endian numbers. */
#define PLT_EXPRESSION_HEAD (0x1a3f00700870 + DWARF_SP + (DWARF_RA << 16))
#define PLT_EXPRESSION_TAIL 0x2224332a

/* Where a register is saved: a positive distance below the CFA, or one of these. */
enum {
    SAVED_NOWHERE = 0,
    SAVED_UNDEFINED = -1,
    SAVED_AT_BP = -2,
    SAVED_ELSEWHERE = -3
};

#define MAX_REMEMBERED 8

struct state {
    enum rule_kind cfa_kind;
    uint32_t cfa_offset;
    int32_t bp, ra;
};

struct machine {
    const struct cfi_fde *fde;
    struct cursor code;
    struct state now, initial, remembered[MAX_REMEMBERED];
    unsigned remembered_count;
};

/* 0 if the state cannot be expressed. */
static unwind_rule exact_rule_of(const struct state *state)
{
    bool finds_bp =
        state->cfa_kind == RULE_REALIGNED ? state->bp == SAVED_AT_BP : state->bp >= SAVED_UNDEFINED;
    if (!finds_bp || state->ra < 0 || state->cfa_kind == RULE_UNSUPPORTED || state->cfa_offset % 8)
        return 0;
    return rule_make(state->cfa_kind, state->cfa_offset, state->bp > 0 ? state->bp : 0, state->ra);
}

static unwind_rule rule_of(const struct state *state)
{
    if (state->ra == SAVED_UNDEFINED)
        return RULE_OUTERMOST;
    unwind_rule rule = exact_rule_of(state);
    /* On arm64, a frame that is huge or sized by SVE's vectors still has its frame record. */
    bool has_record = !CALL_PUSH_BYTES && state->bp != SAVED_NOWHERE && state->ra != SAVED_NOWHERE;
    return rule ? rule : has_record ? RULE_MISSING : RULE_UNSUPPORTED;
}

static void set_cfa_offset(struct state *state, uint64_t offset)
{
    state->cfa_offset = offset <= RULE_MAX_OFFSET ? (uint32_t)offset : UINT32_MAX;
}

static void set_cfa_register(struct state *state, uint64_t number)
{
    state->cfa_kind = number == DWARF_SP   ? RULE_SP
                      : number == DWARF_BP ? RULE_BP
                                           : RULE_UNSUPPORTED;
}

static bool ends_cleanly(const struct cursor *expression)
{
    return !expression->failed && !cursor_left(expression);
}

static bool match_realigned(struct cursor expression, struct state *state)
{
    if (cursor_byte(&expression) != OP_BP_PLUS)
        return false;
    set_cfa_offset(state, -(uint64_t)cursor_sleb128(&expression));
    return cursor_byte(&expression) == DW_OP_deref && ends_cleanly(&expression);
}

static bool match_plt(struct cursor expression, struct state *state)
{
    if (cursor_unsigned(&expression, 6) != PLT_EXPRESSION_HEAD)
        return false;
    uint64_t threshold = (uint64_t)cursor_byte(&expression) - DW_OP_lit0;
    set_cfa_offset(state, threshold * 8);
    return threshold < 16 && cursor_unsigned(&expression, 4) == PLT_EXPRESSION_TAIL &&
           ends_cleanly(&expression);
}

static void set_cfa_expression(struct state *state, struct cursor expression)
{
    state->cfa_kind = match_realigned(expression, state) ? RULE_REALIGNED
                      : match_plt(expression, state)     ? RULE_PLT
                                                         : RULE_UNSUPPORTED;
}

static struct cursor read_block(struct cursor *code)
{
    return cursor_take(code, cursor_uleb128(code));
}

static uint64_t read_scaled(struct machine *machine, bool is_signed)
{
    return cursor_leb128(&machine->code, is_signed) * (uint64_t)machine->fde->data_alignment;
}

static int saved_at_offset(uint64_t offset)
{
    uint64_t slot = -offset;
    return slot && slot <= RULE_MAX_SLOT && slot % 8 == 0 ? (int)slot : SAVED_ELSEWHERE;
}

static int saved_at_expression(struct cursor expression)
{
    bool at_bp = cursor_unsigned(&expression, 2) == OP_BP_PLUS && ends_cleanly(&expression);
    return at_bp ? SAVED_AT_BP : SAVED_ELSEWHERE;
}

/* Reads the rest of an instruction that says where register `number` is saved. */
static int read_place(struct machine *machine, uint8_t opcode, uint64_t number)
{
    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        return saved_at_offset(read_scaled(machine, opcode == DW_CFA_offset_extended_sf));
    case DW_CFA_restore_extended:
        return number == DWARF_BP ? machine->initial.bp : machine->initial.ra;
    case DW_CFA_undefined:
        return SAVED_UNDEFINED;
    case DW_CFA_same_value:
        return SAVED_NOWHERE;
    case DW_CFA_expression:
        return saved_at_expression(read_block(&machine->code));
    case DW_CFA_val_expression:
        read_block(&machine->code);
        return SAVED_ELSEWHERE;
    case DW_CFA_register:
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        cursor_uleb128(&machine->code);
        return SAVED_ELSEWHERE;
    default:
        cursor_fail(&machine->code);
        return SAVED_ELSEWHERE;
    }
}

static void save_register(struct machine *machine, uint8_t opcode, uint64_t number)
{
    int32_t place = read_place(machine, opcode, number);
    if (number == DWARF_BP)
        machine->now.bp = place;
    else if (number == DWARF_RA)
        machine->now.ra = place;
}

static void run_extended(struct machine *machine, uint8_t opcode)
{
    struct cursor *code = &machine->code;
    struct state *now = &machine->now;
    switch (opcode) {
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state: /* every return address is stripped */
        break;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
        set_cfa_register(now, cursor_uleb128(code));
        set_cfa_offset(now, opcode == DW_CFA_def_cfa ? cursor_uleb128(code)
                                                     : read_scaled(machine, true));
        break;
    case DW_CFA_def_cfa_register:
        set_cfa_register(now, cursor_uleb128(code));
        break;
    case DW_CFA_def_cfa_offset:
        set_cfa_offset(now, cursor_uleb128(code));
        break;
    case DW_CFA_def_cfa_offset_sf:
        set_cfa_offset(now, read_scaled(machine, true));
        break;
    case DW_CFA_def_cfa_expression:
        set_cfa_expression(now, read_block(code));
        break;
    case DW_CFA_remember_state:
        if (machine->remembered_count < MAX_REMEMBERED)
            machine->remembered[machine->remembered_count++] = *now;
        else
            cursor_fail(code);
        break;
    case DW_CFA_restore_state:
        if (machine->remembered_count)
            *now = machine->remembered[--machine->remembered_count];
        else
            cursor_fail(code);
        break;
    case DW_CFA_GNU_args_size:
        cursor_uleb128(code);
        break;
    default:
        save_register(machine, opcode, cursor_uleb128(code));
    }
}

/* Runs until the location moves, and gives by how many units; 0 at the end of the code. */
static uint64_t run_row(struct machine *machine)
{
    uint64_t advance = 0;
    while (!advance && cursor_left(&machine->code)) {
        uint8_t opcode = cursor_byte(&machine->code);
        if (opcode >= DW_CFA_restore)
            save_register(machine, DW_CFA_restore_extended, opcode & CFA_OPERAND);
        else if (opcode >= DW_CFA_offset)
            save_register(machine, DW_CFA_offset_extended, opcode & CFA_OPERAND);
        else if (opcode >= DW_CFA_advance_loc)
            advance = opcode & CFA_OPERAND;
        else if (opcode >= DW_CFA_advance_loc1 && opcode <= DW_CFA_advance_loc4)
            advance = cursor_unsigned(&machine->code, 1U << (opcode - DW_CFA_advance_loc1));
        else
            run_extended(machine, opcode);
    }
    return advance;
}

void cfi_each_row(const struct cfi_fde *fde, cfi_row_visitor *visit, void *context)
{
    if (fde->is_signal_frame) {
        visit(fde->start, fde->end, RULE_SIGNAL, context);
        return;
    }
    /* Field by field: an initializer may become a call to memset. */
    struct machine machine;
    machine.fde = fde;
    machine.code = fde->initial_instructions;
    machine.initial = (struct state){RULE_UNSUPPORTED, 0, SAVED_NOWHERE, SAVED_NOWHERE};
    machine.now = machine.initial;
    machine.remembered_count = 0;
    run_row(&machine);
    machine.initial = machine.now;
    if (!machine.code.failed)
        machine.code = fde->instructions;

    for (uint64_t start = fde->start, end; start < fde->end; start = end) {
        uint64_t size = run_row(&machine) * fde->code_alignment;
        end = size && size < fde->end - start ? start + size : fde->end;
        if (!visit(start, end, machine.code.failed ? RULE_UNSUPPORTED : rule_of(&machine.now),
                   context))
            return;
    }
}
