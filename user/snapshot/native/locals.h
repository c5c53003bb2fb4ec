/*
 * Says which function's frame, and which local variable, points to a block. Callees leave copies of
 * a pointer in registers and on the stack, so it goes by the block, and the outermost frame wins.
 */
#pragma once

#include "snapshot/native/variables.h"

struct locals;

struct local {
    struct variable_place place;
    unsigned to_word; /* as in struct reference, for the variable's own pointer */
};

/* Unwinds the thread's stack. `bytes` is as in struct reference. */
struct locals *locals_new(struct heap *heap, struct shapes *shapes,
                          const struct stopped_thread *thread, uint64_t bytes);
void locals_free(struct locals *locals);

/* NULL if only library code, or no frame that could be unwound, points to it. */
const struct local *locals_find(const struct locals *locals, const struct heap_block *block);
