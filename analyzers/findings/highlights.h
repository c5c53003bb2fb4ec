/* The few rows of the stack sections that matter most, over all processes. */
#pragma once

#include "analyzers/core/stack_section.h"

#define MAX_PICKED 3

/* The best first. */
struct pick {
    const struct stack_row *rows[MAX_PICKED];
    const char *places[MAX_PICKED]; /* each in one line */
    unsigned count;
};

/* In the main layer, unless a comment names another. A pick is empty where it tells nothing. */
struct highlights {
    bool shows_growth, shows_left;
    struct pick growing; /* in any layer */
    struct pick levelled_off;
    struct pick peak;
    struct pick heap_peak;   /* beside an accelerator's */
    struct pick busiest;     /* by all that it allocated */
    struct pick mapped_peak; /* where mappings outweigh the heap */
    struct pick left;
    struct pick device_left, small_left, other_left; /* the last in other layers of the host */
};

/* highlight_findings.c: the findings on them. */
void highlights_add_findings(struct analysis *analysis);
/* For the estimate of `small_left`, which must have a row: a remark in brackets, or "". */
const char *highlights_sampling_caveat(const struct highlights *highlights);
