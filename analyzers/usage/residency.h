/* Which of a site's bytes are the program's memory, rather than address space or an allocator's. */
#pragma once

#include "analyzers/core/analyzer.h"
#include "analyzers/usage/allocator_mappings.h"
#include "analyzers/usage/touched_blocks.h"

struct residency {
    struct touched_blocks *blocks;
    struct allocator_mappings *allocators;
    bool has_heap_layer;
    double *shares; /* by site, once the replay is over */
};

/*
 * The share of its bytes that had been touched, from 0 to 1. Where that was not measured, it is the
 * most that its process's peak RSS and swap leave room for; with no such reading, 1.
 */
double site_touched_share(const struct analysis *analysis, uint32_t site);

struct resident_bytes {
    uint64_t bytes;
    bool is_measured; /* for most of them; otherwise `bytes` follows from site_touched_share() */
};

/* Of what is live at the end, what is in memory or in swap. Small blocks need a snapshot. */
struct resident_bytes site_resident_bytes(const struct analysis *analysis, uint32_t id);

/*
 * Whether it made the mappings from which an allocator or a garbage collector serves blocks. Never
 * in a session without the heap layer: there, the lines that made a heap grow are the only lead.
 */
bool site_serves_allocator(const struct analysis *analysis, uint32_t site);
