/*
 * Following jumps from the entry meets only true instructions. It misses the cases of a switch and
 * the landing pads of exceptions, so the rest of a function that has either is then swept. What
 * the sweep finds counts only if all of it decodes and fits exactly between the rest.
 */
#include "code/flow.h"

#include "base/address_map.h"
#include "binary/eh_frame.h"
#include "binary/elf_layout.h"
#include "code/decoder.h"
#include "code/jump_clues.h"

#define MAX_CODE_BYTES (1 << 20)
#define MAX_SWITCH_CASES 4096

/* A function, or its cold part. */
struct part {
    uint64_t start, end;
    bool needs_sweep, is_swept;
};

struct tracer {
    struct elf_file *file;
    const struct cfi_source *frames;
    struct code_flow *flow;
    struct address_map *bytes; /* of decoded code: whether an instruction starts there */
    GArray *parts, *pending;
};

struct symbol_query {
    uint64_t address, start, end;
};

static void keep_covering(const struct elf_function *function, void *context)
{
    struct symbol_query *query = context;
    if (query->address - function->address < function->size) {
        query->start = function->address;
        query->end = function->address + function->size;
    }
}

bool code_bounds(struct elf_file *file, uint64_t address, uint64_t *start, uint64_t *end)
{
    struct symbol_query query = {.address = address};
    struct cfi_fde fde;
    if (cfi_find_fde(&eh_frame_of(file)->source, address, &fde))
        query = (struct symbol_query){address, fde.start, fde.end};
    else
        elf_file_each_function(file, keep_covering, &query);
    *start = query.start;
    *end = query.end;
    return query.start < query.end;
}

bool code_jumps_to_import(struct elf_file *file, uint64_t address, struct elf_function *import)
{
    struct instruction step;
    struct jump_clues clues = {0};
    bool decoded = instruction_decode_past_nops(file, address, &step);
    for (int i = 1; decoded && i < MAX_STUB_INSTRUCTIONS && step.flow == FLOW_NEXT; i++) {
        jump_clues_note(&clues, &step);
        decoded = !step.may_write && instruction_decode(file, instruction_end(&step), &step);
    }
    uint64_t slot =
        decoded && step.flow == FLOW_JUMP_INDIRECT ? jump_clues_resolve(&clues, &step).slot : 0;
    return slot && elf_file_import_at(file, slot, import);
}

static struct part *known_part(const struct tracer *tracer, uint64_t address)
{
    for (unsigned i = 0; i < tracer->parts->len; i++) {
        struct part *part = &g_array_index(tracer->parts, struct part, i);
        if (address >= part->start && address < part->end)
            return part;
    }
    return NULL;
}

/* The pointer lasts until the next call. NULL where nothing tells the bounds. */
static struct part *part_at(struct tracer *tracer, uint64_t address)
{
    struct part part = {0};
    struct cfi_fde fde;
    if (!known_part(tracer, address) &&
        code_bounds(tracer->file, address, &part.start, &part.end)) {
        part.needs_sweep = cfi_find_fde(tracer->frames, address, &fde) && fde.has_lsda;
        g_array_append_val(tracer->parts, part);
    }
    return known_part(tracer, address);
}

static void add_import(struct tracer *tracer, const struct elf_function *import)
{
    if (g_ptr_array_find_with_equal_func(tracer->flow->imports, import->name, g_str_equal, NULL))
        return;
    g_ptr_array_add(tracer->flow->imports, (char *)import->name);
    if (import->address)
        g_array_append_val(tracer->pending, import->address);
}

/* The part that the compiler split off, if any, has the next entry in .eh_frame. */
static bool following_entry(const struct tracer *tracer, uint64_t address, struct cfi_fde *next)
{
    if (!cfi_find_fde(tracer->frames, address, next))
        return false;
    uint64_t offset = next->next_offset;
    return cfi_scan_fde(tracer->frames, &offset, next);
}

/*
 * Reads a table for as long as it leads into `own` or its cold part, and gives the number of cases
 * inside `own`. The table's true length is unknown, so its entries never count as instructions.
 */
static unsigned survey_table(struct tracer *tracer, struct part own, uint64_t table, bool relative)
{
    struct cfi_fde cold;
    bool may_have_cold = following_entry(tracer, own.start, &cold), reaches_cold = false;
    struct cursor entries = elf_file_cursor(tracer->file, table);
    unsigned inside = 0;
    for (unsigned i = 0; i < MAX_SWITCH_CASES && cursor_left(&entries); i++) {
        uint64_t target =
            relative ? table + cursor_signed(&entries, 4) : cursor_unsigned(&entries, 8);
        if (may_have_cold && target >= cold.start && target <= cold.end)
            reaches_cold = true;
        else if (target > own.start && target <= own.end) /* unreachable cases lie at the end */
            inside += target < own.end;
        else
            break;
    }
    struct part *part = inside && reaches_cold ? part_at(tracer, cold.start) : NULL;
    if (part)
        part->needs_sweep = true;
    return inside;
}

static void follow_jump(struct tracer *tracer, uint64_t target)
{
    g_array_append_val(tracer->flow->jump_targets, target);
    g_array_append_val(tracer->pending, target);
}

static void follow_indirect_jump(struct tracer *tracer, const struct instruction *jump,
                                 const struct jump_clues *clues)
{
    struct jump_source source = jump_clues_resolve(clues, jump);
    struct elf_function import;
    if (source.slot && elf_file_import_at(tracer->file, source.slot, &import)) {
        add_import(tracer, &import);
        return;
    }
    if (source.target) {
        follow_jump(tracer, source.target);
        return;
    }
    bool has_frame = rule_has_frame(cfi_rule_at(tracer->frames, jump->address));
    const struct part *own = part_at(tracer, jump->address);
    bool has_cases =
        own && source.table && survey_table(tracer, *own, source.table, source.is_relative);
    if (!has_frame && !has_cases && !source.is_relative) {
        tracer->flow->has_unknown_exit = true;
        return;
    }
    struct part *part = known_part(tracer, jump->address);
    if (part)
        part->needs_sweep = true;
    else
        tracer->flow->has_unknown_code = true;
    tracer->flow->has_frameless_switch |= !has_frame;
}

static void follow(struct tracer *tracer, const struct instruction *instruction,
                   const struct jump_clues *clues)
{
    if (instruction->flow == FLOW_RETURN) {
        g_array_append_val(tracer->flow->returns, instruction->address);
    } else if (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH) {
        follow_jump(tracer, instruction->target);
    } else if (instruction->flow == FLOW_JUMP_INDIRECT) {
        follow_indirect_jump(tracer, instruction, clues);
    }
}

/* False if it overlaps another instruction. */
static bool claim_bytes(struct tracer *tracer, const struct instruction *instruction)
{
    for (unsigned i = 0; i < instruction->size; i++) {
        bool added;
        bool *is_start = address_map_insert(tracer->bytes, instruction->address + i, &added);
        if (!added)
            return false;
        *is_start = i == 0;
    }
    return true;
}

/* Decodes straight on from `address`. False at anything that is not certainly an instruction. */
static bool trace_run(struct tracer *tracer, uint64_t address)
{
    const struct part *part = part_at(tracer, address);
    uint64_t end = part ? part->end : UINT64_MAX;
    struct jump_clues clues = {0};
    struct instruction instruction;
    do {
        const bool *is_start = address_map_find(tracer->bytes, address);
        if (is_start)
            return *is_start;
        if (address_map_count(tracer->bytes) > MAX_CODE_BYTES ||
            !instruction_decode(tracer->file, address, &instruction) ||
            instruction_end(&instruction) > end || !claim_bytes(tracer, &instruction))
            return false;
        jump_clues_note(&clues, &instruction);
        follow(tracer, &instruction, &clues);
        address = instruction_end(&instruction);
    } while (instruction_falls_through(&instruction) && address < end);

    /* A call that ends a function never returns. Hand-written code may run on into the next. */
    if (instruction_falls_through(&instruction) && instruction.flow != FLOW_CALL &&
        !instruction.is_nop)
        g_array_append_val(tracer->pending, address);
    return true;
}

static bool trace_pending(struct tracer *tracer)
{
    bool decoded_all = true;
    while (tracer->pending->len) {
        uint64_t address = g_array_index(tracer->pending, uint64_t, tracer->pending->len - 1);
        g_array_set_size(tracer->pending, tracer->pending->len - 1);
        struct elf_function import;
        if (!known_part(tracer, address) && code_jumps_to_import(tracer->file, address, &import))
            add_import(tracer, &import);
        else
            decoded_all &= trace_run(tracer, address);
    }
    return decoded_all;
}

static struct part *next_to_sweep(const struct tracer *tracer)
{
    for (unsigned i = 0; i < tracer->parts->len; i++) {
        struct part *part = &g_array_index(tracer->parts, struct part, i);
        if (part->needs_sweep && !part->is_swept)
            return part;
    }
    return NULL;
}

static bool sweep(struct tracer *tracer)
{
    for (struct part *part; (part = next_to_sweep(tracer));) {
        part->is_swept = true;
        for (uint64_t address = part->start, end = part->end; address < end; address++)
            if (!address_map_find(tracer->bytes, address) &&
                !(trace_run(tracer, address) && trace_pending(tracer)))
                return false;
    }
    return true;
}

struct code_flow *code_flow_trace(struct elf_file *file, uint64_t address, uint64_t size)
{
    struct code_flow *flow = g_new0(struct code_flow, 1);
    flow->returns = g_array_new(false, false, sizeof(uint64_t));
    flow->jump_targets = g_array_new(false, false, sizeof(uint64_t));
    flow->imports = g_ptr_array_new();
    OWNED(address_map) *bytes = address_map_new(sizeof(bool));
    g_autoptr(GArray) parts = g_array_new(false, false, sizeof(struct part));
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(uint64_t));
    struct tracer tracer = {file, &eh_frame_of(file)->source, flow, bytes, parts, pending};

    struct cfi_fde fde;
    struct part given = {.start = address, .end = address + size};
    if (size && !cfi_find_fde(tracer.frames, address, &fde))
        g_array_append_val(parts, given);
    g_array_append_val(pending, address);
    bool decoded_all = trace_pending(&tracer);
    unsigned certain_returns = flow->returns->len;
    if (!decoded_all || !sweep(&tracer)) {
        g_array_set_size(flow->returns, certain_returns);
        flow->has_unknown_code = true;
    }
    return flow;
}

void code_flow_free(struct code_flow *flow)
{
    g_array_unref(flow->returns);
    g_array_unref(flow->jump_targets);
    g_ptr_array_unref(flow->imports);
    g_free(flow);
}
