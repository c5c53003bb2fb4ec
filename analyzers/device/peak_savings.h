/*
 * How far one ledger's peak would fall if some blocks were absent for stretches of their lives.
 * The peak moves, so the answer is the old peak less the highest level that is left.
 *
 * A stretch is known only once it is over, and which causes belong together only at the end, so the
 * levels are logged. Compaction keeps the highest of those that every stretch, past or to come,
 * lowers alike. That loses nothing, and folds the steps of a steady loop into one. If the log still
 * has more than its limit of entries, the lowest levels go, and a saving that would reach below
 * them is understated.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"

struct peak_savings;

struct peak_savings *peak_savings_new(size_t limit);
void peak_savings_free(struct peak_savings *savings);
DEFINE_OWNED(peak_savings, peak_savings_free)

/* Ticks rise from call to call. Give every level that could be the highest after a fix. */
void peak_savings_add_level(struct peak_savings *savings, uint64_t tick, uint64_t bytes);
/* Mending `cause` would take `bytes` off the levels from tick `from` until before `to`. */
void peak_savings_add_stretch(struct peak_savings *savings, uint64_t cause, uint64_t from,
                              uint64_t to, uint64_t bytes);

size_t peak_savings_entries(const struct peak_savings *savings);
/* `bounds` holds each past tick (uint64_t) at which a stretch may yet begin or end. */
void peak_savings_compact(struct peak_savings *savings, const GArray *bounds);
/* The highest level that was dropped, or 0. No peak is said to fall below it. */
uint64_t peak_savings_floor(const struct peak_savings *savings);

typedef uint64_t cause_grouper(void *context, uint64_t cause);

struct group_peak {
    uint64_t group, bytes;
};

/* A struct group_peak for each group with a stretch: the peak with all of it fixed. Unref it. */
GArray *peak_savings_predict(const struct peak_savings *savings, cause_grouper *group_of,
                             void *context);
