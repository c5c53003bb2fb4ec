/*
 * Which blocks of a heap ledger belong to which arena: a part of an allocator that can be destroyed
 * with all that is in it, such as a heap of mimalloc's. Arenas can lie inside others.
 */
#pragma once

#include <glib.h>

#include "collect/ledgers/call.h"

#define VALUE_PARENT_ARENA VALUE_OFFSET

/* What a call does to its VALUE_ARENA. */
enum arena_change {
    ARENA_CREATE,
    ARENA_NEST,        /* says that it is inside VALUE_PARENT_ARENA */
    ARENA_SET_DEFAULT, /* for the thread */
    ARENA_DELETE,      /* its blocks live on, in no arena */
    ARENA_DESTROY,
};

struct arenas;

struct arenas *arenas_new(void);
void arenas_free(struct arenas *arenas);

/* For a TRAIT_CHANGES_ARENA row. Appends to `released` (uint64_t) the blocks that it destroys. */
void arenas_change(struct arenas *arenas, const struct call *call, GArray *released);
/* The arena that a TRAIT_IN_ARENA call's block is in, or 0. Ask before removing its old block. */
uint64_t arenas_choose(const struct arenas *arenas, const struct call *call);
/* `arena` may be 0. */
void arenas_add_block(struct arenas *arenas, uint64_t arena, uint64_t address);
void arenas_remove_block(struct arenas *arenas, uint64_t address);
