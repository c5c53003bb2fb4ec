#include "code/probe_points.h"

#include "abi/probe_row.h"
#include "code/decoder.h"
#include "code/flow.h"

#define MAX_THUNK_HOPS 16
#define MAX_ENTRY_DISTANCE 64

/* A function may also begin by jumping to the test of its own loop. */
static bool jumps_to_other_function(struct elf_file *file, uint64_t address, uint64_t *target)
{
    struct instruction jump;
    if (!instruction_decode_past_nops(file, address, &jump) || jump.flow != FLOW_JUMP)
        return false;
    *target = jump.target;
    uint64_t start, end;
    return !code_bounds(file, address, &start, &end) || jump.target < start || jump.target >= end;
}

bool function_is_thunk(struct elf_file *file, uint64_t address, struct thunk *thunk)
{
    for (unsigned hops = 0; hops < MAX_THUNK_HOPS; hops++) {
        struct elf_function import;
        if (code_jumps_to_import(file, address, &import)) {
            *thunk = (struct thunk){.import = import.name};
            return true;
        }
        uint64_t target;
        if (!jumps_to_other_function(file, address, &target)) {
            *thunk = (struct thunk){.target = address};
            return hops > 0;
        }
        address = target;
    }
    return false;
}

static uint64_t first_point(struct elf_file *file, uint64_t address, uint64_t end,
                            unsigned kept_registers, bool must_be_emulated)
{
    struct instruction instruction;
    for (uint64_t at = address; at < end && instruction_decode(file, at, &instruction);
         at += instruction.size) {
        if (must_be_emulated ? instruction.is_emulated : !instruction.refuses_uprobe)
            return at;
        if (instruction.flow != FLOW_NEXT || instruction.may_write & kept_registers)
            break;
    }
    return 0;
}

static bool refuses_uprobe(struct elf_file *file, uint64_t address)
{
    struct instruction instruction;
    return instruction_decode(file, address, &instruction) && instruction.refuses_uprobe;
}

static bool is_reached_only_from_entry(struct elf_file *file, uint64_t address, uint64_t size,
                                       uint64_t point)
{
    OWNED(code_flow) *flow = code_flow_trace(file, address, size);
    for (unsigned i = 0; i < flow->jump_targets->len; i++) {
        uint64_t target = g_array_index(flow->jump_targets, uint64_t, i);
        if (target > address && target <= point)
            return false;
    }
    return !flow->has_unknown_code && !flow->has_frameless_switch;
}

uint64_t function_entry_point(struct elf_file *file, uint64_t address, uint64_t size,
                              unsigned argument_count)
{
    uint64_t start, end = address + size;
    if (!size && !code_bounds(file, address, &start, &end))
        end = address;
    end = MIN(end, address + MAX_ENTRY_DISTANCE);
    unsigned arguments = (1U << MIN(argument_count, ENTRY_REGISTERS)) - 1;
    unsigned kept = REGISTER_STACK | REGISTER_FRAME | arguments * REGISTER_FIRST_ARGUMENT;
    uint64_t point = first_point(file, address, end, kept, true);
    if (point > address && is_reached_only_from_entry(file, address, size, point))
        return point;
    if (!refuses_uprobe(file, address))
        return address;
    point = first_point(file, address, end, kept, false);
    return point && is_reached_only_from_entry(file, address, size, point) ? point : 0;
}

bool point_is_emulated(struct elf_file *file, uint64_t address)
{
    struct instruction instruction;
    return instruction_decode(file, address, &instruction) && instruction.is_emulated;
}

bool function_exits(struct elf_file *file, uint64_t address, uint64_t size, GArray *exits,
                    GPtrArray *imports)
{
    OWNED(code_flow) *flow = code_flow_trace(file, address, size);
    bool is_complete = !flow->has_unknown_code && !flow->has_unknown_exit;
    for (unsigned i = 0; i < flow->returns->len; i++) {
        uint64_t point = g_array_index(flow->returns, uint64_t, i);
        if (refuses_uprobe(file, point))
            is_complete = false;
        else
            g_array_append_val(exits, point);
    }
    g_ptr_array_extend(imports, flow->imports, NULL, NULL);
    return is_complete;
}
