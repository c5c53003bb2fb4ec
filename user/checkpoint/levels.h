/*
 * Turns a ledger's history into records. At each moment, the blocks that are still live at the end
 * are allocated, and a level stands for the rest of what each site held. All that falls comes
 * before all that rises, so no false peak lies between two moments.
 */
#pragma once

#include "checkpoint/history.h"
#include "checkpoint/output.h"

struct levels;

/* For the ledgers of the images that `is_kept`. Ticks are merged to stay near `max_levels`. */
struct levels *levels_new(const struct replay *replay, const struct history *history,
                          const bool *is_kept, uint64_t max_levels);
void levels_free(struct levels *levels);
DEFINE_OWNED(levels, levels_free)

/* Writes the moments up to and including that position. */
void levels_write_until(struct levels *levels, struct output *output, uint64_t position);
/* By site: whether it held anything at any moment. */
const bool *levels_holding_sites(const struct levels *levels);
