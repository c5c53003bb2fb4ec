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

/* Whether `record` has a compact form. Its duration is for the caller to store. */
static inline bool compact_fits(const struct record *record)
{
    const struct allocation_record *block = &record->allocation;
    if (record->kind == RECORD_RELEASE)
        return !(record->release.size | record->release.address % 8);
    return record->kind == RECORD_ALLOCATION &&
           !(block->address % 8 | block->flags | block->weight | block->handle |
             block->shared_object | block->shared_offset);
}

/* Returns the record's tag. */
uint8_t compact_encode(struct compact_model *model, const struct record *record,
                       struct buffer columns[COLUMN_COUNT]);
/* Fills in all but the time and duration. False on nonsense; ids are for the caller to check. */
bool compact_decode(struct compact_model *model, uint8_t tag, struct cursor columns[COLUMN_COUNT],
                    struct record *record);
