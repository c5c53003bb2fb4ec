/* The figure of --max-lost: what is certainly lost, by ledger, process and line. */
#pragma once

#include "analyzers/usage/lines.h"

struct lost_bytes {
    uint64_t certain, uncertain;
    uint64_t estimated;  /* the part of `certain` whose amount is known only from samples */
    uint64_t unrecorded; /* the part that has no stack */
};

struct lost_sums {
    struct lost_bytes *ledgers;
    struct lost_bytes *images; /* of the heap, in those that have no ledger for it */
};

/* Also fills `lines`, by index in analysis->lines. It all lasts as long as the analysis. */
struct lost_sums lost_bytes_sum(struct analysis *analysis, uint64_t *lines);
