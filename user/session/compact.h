/*
 * The compact form of plain allocations and releases, which are nearly all of a session. Writer
 * and reader keep the same model of the heap, and only what it fails to predict is stored.
 */
#pragma once

#include "session/bytes.h"
#include "session/format.h"
#include "session/record.h"

struct compact_model;

/* Large; g_free() it. A model serves one pass over one session, in one direction. */
struct compact_model *compact_model_new(void);

/* Whether a record has a compact form. An allocation's duration is for the caller to store. */
static inline bool compact_fits_allocation(const struct allocation_record *block)
{
    return !(block->address % 8 | block->flags | block->weight | block->handle |
             block->shared_object | block->shared_offset);
}

static inline bool compact_fits_release(const struct release_record *release)
{
    return !(release->size | release->address % 8);
}

/* Both return the record's tag. */
uint8_t compact_encode_allocation(struct compact_model *model,
                                  const struct allocation_record *block,
                                  struct buffer columns[COLUMN_COUNT]);
uint8_t compact_encode_release(struct compact_model *model, const struct release_record *release,
                               struct buffer columns[COLUMN_COUNT]);

struct compact_event {
    uint64_t address, size;
    uint32_t ledger, thread, stack;
    bool is_release; /* which has no size or stack */
};

/*
 * Takes up to `most` tags from their column, but no TAG_GENERAL. Returns how many events are sound:
 * `*failed` is set if the next has invalid data. Ids are for the caller to check.
 */
size_t compact_decode(struct compact_model *model, struct cursor columns[COLUMN_COUNT],
                      struct compact_event *events, size_t most, bool *failed);
