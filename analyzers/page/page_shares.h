/* How a finding's bytes are divided among the call stacks of its line. */
#pragma once

#include "analyzers/usage/lines.h"

struct share {
    uint32_t stack;
    uint64_t bytes;
    bool is_estimated;
};

/* NULL if it names no line that has blocks. */
const struct source_line *line_of_finding(const struct analysis *analysis,
                                          const struct finding *finding);

/*
 * Of struct share, which add up to the finding's bytes: first its own stack's, then the others from
 * the largest down. `highest` has the most that each site held. Unref it.
 */
GArray *finding_shares(struct analysis *analysis, const struct finding *finding,
                       const uint64_t *highest);
