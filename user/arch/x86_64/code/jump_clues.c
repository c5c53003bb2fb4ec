#include "code/jump_clues.h"

/* A compiler may put a few other instructions among the steps of a switch. */
#define MAX_SWITCH_STEP_BYTES 48

void jump_clues_note(struct jump_clues *clues, const struct instruction *instruction)
{
    switch (instruction->switch_step) {
    case SWITCH_TAKE_ADDRESS:
        clues->table = instruction->memory;
        break;
    case SWITCH_LOAD_OFFSET:
        clues->offset_loaded_at = instruction->address;
        break;
    case SWITCH_ADD:
        clues->added_at = instruction->address;
        break;
    case SWITCH_LOAD_ABSOLUTE:
        clues->table = instruction->memory;
        clues->absolute_loaded_at = instruction->address;
        break;
    case SWITCH_NONE:
        break;
    }
}

static bool is_recent(uint64_t step, const struct instruction *jump)
{
    return step && jump->address - step <= MAX_SWITCH_STEP_BYTES;
}

struct jump_source jump_clues_resolve(const struct jump_clues *clues,
                                      const struct instruction *jump)
{
    bool is_relative =
        is_recent(clues->offset_loaded_at, jump) && clues->added_at > clues->offset_loaded_at;
    bool has_table = is_relative || is_recent(clues->absolute_loaded_at, jump);
    return (struct jump_source){.slot = jump->is_rip_relative ? jump->memory : 0,
                                .is_relative = is_relative,
                                .table = has_table ? clues->table : 0};
}
