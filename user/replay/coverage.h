/* Which parts of shared memory objects are mapped, so that each byte counts once. */
#pragma once

#include <stdint.h>

struct coverage;

struct coverage *coverage_new(void);
void coverage_free(struct coverage *coverage);

/* `step` is 1 for a new holder or -1 for one that leaves. */
uint64_t coverage_adjust(struct coverage *coverage, uint64_t object, uint64_t offset, uint64_t size,
                         int step);

/* Returns the bytes that nobody had mapped. Object 0 is private memory: all of them. */
static inline uint64_t coverage_add(struct coverage *coverage, uint64_t object, uint64_t offset,
                                    uint64_t size)
{
    return object ? coverage_adjust(coverage, object, offset, size, 1) : size;
}

/* Undoes part or all of an add. Returns the bytes that nobody has mapped any longer. */
static inline uint64_t coverage_remove(struct coverage *coverage, uint64_t object, uint64_t offset,
                                       uint64_t size)
{
    return object ? coverage_adjust(coverage, object, offset, size, -1) : size;
}
