/* What each snapshot measured of resident memory. */
#pragma once

#include "analyzers/snapshot/heap_snapshots.h"

struct resident_results {
    struct resident_record totals;
    uint64_t rss, anonymous;
    uint64_t recorded_heap; /* the live bytes that the recording had */
    struct free_memory_record free_memory[WALKED_ALLOCATORS]; /* zeros where there is little */
    /* Only an image's latest two have these. Each is NULL while it is empty. */
    GArray *pins[WALKED_ALLOCATORS]; /* struct pin_record */
    struct address_map *stacks;
};

extern const char *const RESIDENT_KIND_NAMES[RESIDENT_KINDS];
extern const char *const ALLOCATOR_NAMES[WALKED_ALLOCATORS];

static inline bool resident_kind_is_estimated(const struct resident_record *totals,
                                              enum resident_kind kind)
{
    return totals->is_estimated &&
           (kind <= RESIDENT_ALLOCATOR_FREE || kind == RESIDENT_OTHER_MAPPINGS);
}

/* The measurement from when the image's ledgers last changed; or NULL. */
const struct resident_results *resident_at_end(const struct analysis *analysis, uint32_t image);
/* The share of the site's live bytes that was then in memory or in swap. False if not known. */
bool resident_share_at_end(const struct analysis *analysis, const struct site *site, double *share);

/*
 * The pins of an allocator, with those of one source line together, the largest first. Each keeps
 * the stack that pinned most. Unref it.
 */
GArray *pins_by_line(struct analysis *analysis, const struct resident_results *results,
                     enum walked_allocator allocator);
