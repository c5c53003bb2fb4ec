/*
 * The peaks of the mapping layer, in touched bytes and without those of allocators and the runtime.
 * What a site counts for is known only at the end, so the changes are logged until then.
 */
#pragma once

#include "analyzers/core/analyzer.h"

struct mapping_peaks {
    /* Set by mapping_peaks_finish(). */
    uint64_t total;    /* of all processes at once */
    uint64_t *ledgers; /* by ledger */
    uint64_t *sites;   /* by site: its part of its ledger's */

    GArray *log;
    GArray *heap_bytes;          /* by ledger: what backs its heap, while it runs */
    uint64_t running_heap_bytes; /* their sum */
};

/* Call it before the first record is fed. */
struct mapping_peaks *mapping_peaks_start(struct analysis *analysis);
void mapping_peaks_finish(struct mapping_peaks *peaks, struct analysis *analysis);
