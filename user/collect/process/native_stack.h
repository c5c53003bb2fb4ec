/* The native stack of a stopped thread, walked from outside its process. */
#pragma once

#include "collect/process/image.h"
#include "unwind/walk.h"

struct native_stack {
    enum walk_end end;
    uint32_t count;
    uint64_t frames[MAX_FRAMES]; /* as in an event: the innermost first */
};

/* Takes at most `depth` frames, from `innermost` on. */
void native_stack_walk(const struct image *image, struct frame_registers innermost, uint32_t depth,
                       struct native_stack *stack);
/* The range of the image's code that holds a run-time address; or NULL. */
const struct code_range *image_code_at(const struct image *image, uint64_t address);
