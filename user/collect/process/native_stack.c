#include "collect/process/native_stack.h"

#include "binary/eh_frame.h"

const struct code_range *image_code_at(const struct image *image, uint64_t address)
{
    return code_range_at(image->code, address);
}

static unwind_rule find_rule(const struct image *image, uint64_t address)
{
    const struct code_range *range = image_code_at(image, address);
    if (!range || !range->module)
        return RULE_MISSING;
    const struct cfi_source *source = &eh_frame_of(range->module->file)->source;
    return source->table_count ? cfi_rule_at(source, address - range->bias) : RULE_MISSING;
}

static bool read_word(void *image, uint64_t address, uint64_t *value)
{
    return image_read(image, address, value, sizeof *value);
}

void native_stack_walk(const struct image *image, struct frame_registers innermost, uint32_t depth,
                       struct native_stack *stack)
{
    struct frame_registers frame = innermost;
    stack->count = 0;
    stack->end = WALK_NOT_ENDED;
    while (stack->end == WALK_NOT_ENDED) {
        if (stack->count == MIN(depth, MAX_FRAMES)) {
            stack->end = WALK_TOO_DEEP;
            return;
        }
        stack->frames[stack->count++] = frame.ip;
        unwind_rule rule = find_rule(image, walk_rule_address(frame.ip));
        stack->end = walk_step(&frame, rule, read_word, (void *)image);
    }
}
