/*
 * Merges the best paths into a tree of *holders*: references that have the same name under the same
 * holder are one. Only those that reach enough are named, so the work does not grow with the number
 * of paths. Each block belongs to the last holder on its path.
 */
#pragma once

#include "session/snapshot_records.h"
#include "snapshot/graph/marking.h"

#define MAX_HOLDER_DEPTH 31

struct holder {
    struct holder_record record; /* with interned texts */
    uint8_t depth;
    uint16_t path[MAX_HOLDER_DEPTH + 1]; /* the holder at each depth, up to itself */
};

struct holders {
    const struct marking *marking;
    GArray *all;        /* struct holder, parents first; entry 0 stands for all roots */
    uint16_t *by_place; /* the holder of each block that was reached */
    uint32_t *shapes;   /* by place */
};

/* Fills in all but the stacks and the retained bytes. It also gives types to blocks. */
void holders_find(struct holders *holders, const struct marking *marking);
void holders_clear(struct holders *holders);

static inline struct holder *holder_at(const struct holders *holders, uint32_t number)
{
    return &g_array_index(holders->all, struct holder, number);
}
