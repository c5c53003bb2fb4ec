/*
 * Tells the mappings of allocators and garbage-collected heaps from the program's own, where no
 * traced heap call was under way to show it: by the frames next to the system call or, in stripped
 * code, by how the mappings are made.
 */
#pragma once

#include "replay/replay.h"

struct allocator {
    const char *name;   /* "jemalloc"; or NULL if it is not known */
    const char *advice; /* a sentence on how to see its blocks */
    bool is_library;    /* any module may have a copy */
};

struct allocator_mappings;

/* Call it before the first record is fed. */
struct allocator_mappings *allocator_mappings_start(struct replay *replay);
/* Once the frames have their names. */
void allocator_mappings_finish(struct allocator_mappings *mappings, const struct replay *replay);
void allocator_mappings_free(struct allocator_mappings *mappings);

/* NULL for a site of the program's, and for one with BLOCK_BACKS_HEAP. */
const struct allocator *allocator_of_site(const struct allocator_mappings *mappings, uint32_t site);
/* Without cgo, Go makes its system calls itself, so its mappings have no site. */
const struct allocator *go_allocator(void);
