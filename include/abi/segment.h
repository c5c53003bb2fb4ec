/*
 * System V shared memory. shmat is given only an id, and the segment may be gone before the
 * collector could look, so each engine asks the kernel inside the call. Freestanding.
 */
#pragma once

#include "abi/probe_row.h"

#define VALUE_SEGMENT VALUE_OFFSET

/* An id is unique only in its IPC namespace. The top bit sets it apart from shared_object_id(). */
static inline uint64_t segment_object_id(uint32_t namespace_inode, uint32_t id)
{
    return UINT64_C(1) << 63 | (uint64_t)namespace_inode << 31 | id;
}
