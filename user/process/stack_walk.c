#include "process/stack_walk.h"

#include "binary/debug_frame.h"
#include "code/stubs.h"
#include "process/recorder_frames.h"
#include "unwind/walk.h"

#define MAX_STEPS (8 * MAX_FRAMES)

static unwind_rule rule_in(struct elf_file *file, uint64_t address)
{
    g_autoptr(GArray) stubs = unwind_stubs_find(file);
    for (guint i = 0; i < stubs->len; i++) {
        const struct unwind_stub *stub = &g_array_index(stubs, struct unwind_stub, i);
        if (address >= stub->start && address < stub->end)
            return stub->rule;
    }
    return cfi_rule_at(unwind_source_of(file), address);
}

static unwind_rule find_rule(const struct tracee *tracee, const GArray *placed, uint64_t address)
{
    const struct code_range *range = code_range_at(tracee->code, address);
    unwind_rule rule =
        range && range->module ? rule_in(range->module->file, address - range->bias) : RULE_MISSING;
    for (guint i = 0; rule == RULE_MISSING && placed && i < placed->len; i++) {
        const struct code_range *code = &g_array_index(placed, struct code_range, i);
        if (address >= code->start && address < code->end)
            rule = rule_in(code->module->file, address - code->bias);
    }
    return rule;
}

unsigned stack_walk(const struct tracee *tracee, const GArray *placed,
                    const struct thread_registers *registers, uint32_t depth,
                    struct native_stack *stack)
{
    struct frame_registers frame = registers_frame(registers);
    struct recorder_frames own;
    recorder_frames_init(&own, tracee, registers);
    unsigned innermost_own = 0;
    stack->count = 0;
    stack->end = WALK_NOT_ENDED;
    for (unsigned steps = 0; !stack->end; steps++) {
        if (stack->count == MIN(depth, MAX_FRAMES) || steps == MAX_STEPS) {
            stack->end = WALK_TOO_DEEP;
        } else if (recorder_frames_skip(&own, &frame, &stack->end)) {
            innermost_own += !stack->count;
        } else {
            stack->frames[stack->count++] = frame.ip;
            stack->end = walk_step(&frame, find_rule(tracee, placed, walk_rule_address(frame.ip)),
                                   read_stack_word, (void *)tracee);
        }
    }
    return innermost_own;
}
