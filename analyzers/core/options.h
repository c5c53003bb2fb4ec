/* What the user may say about the analyses. */
#pragma once

#include "replay/suppressions.h"
#include "session/analyses.h"

#define DEFAULT_IDLE_THRESHOLD 3000

struct analysis_options {
    uint64_t cutoff;
    const struct frame_rules *frame_rules; /* or NULL */
    struct suppressions *suppressions;     /* or NULL */
    unsigned analyses; /* enum analysis_kind; 0 for all that the session supports */
    uint64_t idle_threshold;
    const char *leak_marks; /* or NULL */
    uint64_t start_index;
    bool has_symbol_paths, uses_debuginfod; /* where missing names were looked for */
    bool page; /* also yield the tables that only the HTML page shows */
};
