/*
 * Numbers the layouts that paths give to blocks, and turns a pointer in one into a step. Each
 * answer is kept, as the same few are needed millions of times.
 */
#pragma once

#include "snapshot/model/references.h"
#include "snapshot/native/members.h"

/* The shape of a block under which nothing is named. */
#define SHAPE_UNNAMED 1

/* What a pointer points to. */
struct pointee {
    const struct heap_block *block;
    unsigned word; /* see pointed_word() */
    bool has_vtable;
};

struct shapes;

struct shapes *shapes_new(struct heap *heap);
void shapes_free(struct shapes *shapes);

/* For a LAYOUT_VARIABLE or LAYOUT_OBJECT that starts at offset 0. */
uint32_t shapes_add(struct shapes *shapes, enum layout_kind kind, struct data_type *type);
/*
 * Fills in `step` for the pointer at `offset` in what has that shape. False if the shape says
 * nothing of that offset.
 */
bool shapes_step(struct shapes *shapes, uint32_t shape, uint64_t offset, const struct pointee *to,
                 struct path_step *step);
