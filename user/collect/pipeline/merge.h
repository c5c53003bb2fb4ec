/*
 * Merges the events of many sources by time. It never waits for a late one. A thread publishes
 * free(p) before it calls the real free, so that event is in a ring before another thread can get p
 * from malloc: no event that is applied depends on one that is yet to come.
 */
#pragma once

#include "collect/pipeline/interpreter.h"

struct merge;

struct merge *merge_new(void);
void merge_free(struct merge *merge);
/* Takes `source`. */
void merge_add(struct merge *merge, struct event_source *source);

/*
 * Takes in what the sources hold.
 *
 * An event is sent before anything that depends on it is stamped. So whatever is stamped before a
 * refill has its causes taken in by that refill, and can be applied with no further wait.
 */
void merge_refill(struct merge *merge, uint64_t horizon, bool *busy);
/*
 * Applies the events up to `limit`. `start` is the session's time 0. After every few thousand in
 * all it returns true, and is to be called again.
 */
bool merge_apply(struct merge *merge, uint64_t limit, uint64_t start, struct record_sink *sink,
                 struct interpreter *interpreter);
/* Takes them all out, so that no thread waits for room. */
void merge_discard(struct merge *merge, uint64_t limit);
/* The events lost since the last call. Applying can find a ring damaged, so ask after that. */
uint64_t merge_take_losses(struct merge *merge);
/* For sweeper.h: keeps the stacks that the sources' next events may build on. */
void merge_keep_stacks(const struct merge *merge, const struct id_table *stacks);
