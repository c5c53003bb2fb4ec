/*
 * Plain allocations and releases in 32 bytes each. They are nearly all of a session, and moving
 * whole records between processors takes longer than decoding them.
 */
#pragma once

#include "base/units.h"
#include "session/record.h"

#define PACKED_SIZE_BITS 24
#define PACKED_DURATION_BITS 6

enum packed_kind {
    PACKED_ALLOCATION,
    PACKED_RELEASE,
    PACKED_OTHER, /* stands for a whole record that is kept elsewhere; its `ledger` is 0 */
};

struct packed_record {
    uint64_t time, address;
    uint32_t ledger, thread, stack;
    uint32_t kind : 2;
    uint32_t microseconds : PACKED_DURATION_BITS;
    uint32_t size : PACKED_SIZE_BITS;
};

/* Not for PACKED_OTHER. */
static inline void packed_record_unpack(const struct packed_record *packed, struct record *record)
{
    record->time = packed->time;
    if (packed->kind == PACKED_RELEASE) {
        record->kind = RECORD_RELEASE;
        record->release =
            (struct release_record){packed->ledger, packed->thread, .address = packed->address};
        return;
    }
    record->kind = RECORD_ALLOCATION;
    record->allocation = (struct allocation_record){
        packed->ledger,       packed->thread,
        packed->stack,        .address = packed->address,
        .size = packed->size, .duration = (uint64_t)packed->microseconds * NS_PER_US};
}
