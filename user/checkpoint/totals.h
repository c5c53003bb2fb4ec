/* What each site, ledger and layer has allocated, for the end of a checkpoint. */
#pragma once

#include "analyzers/usage/touched_blocks.h"
#include "checkpoint/output.h"

/*
 * A site that `has_held` nothing keeps its stack only if it is among its ledger's busiest. The
 * others are summed under no stack, as their number grows with the run.
 */
void totals_write(struct output *output, const struct replay *replay,
                  const struct touched_blocks *touched, const bool *has_held, uint64_t time);
