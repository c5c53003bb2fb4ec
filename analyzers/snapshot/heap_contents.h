/* The blocks in use at a snapshot, by type or size. */
#pragma once

#include "analyzers/snapshot/heap_snapshots.h"

/* The first `most` (0 for all), the largest first, and then one for the rest. Unref it. */
GArray *contents_largest(const struct heap_snapshot *snapshot, uint64_t most);
/* The type, "[48-byte blocks]" or "[other]". Free it. */
char *contents_name(const struct contents_record *contents);

static inline bool contents_is_rest(const struct contents_record *contents)
{
    return !*contents->type && !contents->size;
}
