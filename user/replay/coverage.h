/* Which parts of shared memory objects are mapped, so that each byte counts once. */
#pragma once

#include <stdint.h>

struct coverage;

struct coverage *coverage_new(void);
void coverage_free(struct coverage *coverage);

/* Returns the bytes that nobody had mapped. Object 0 is private memory: all of them. */
uint64_t coverage_add(struct coverage *coverage, uint64_t object, uint64_t offset, uint64_t size);
/* Undoes part or all of an add. Returns the bytes that nobody has mapped any longer. */
uint64_t coverage_remove(struct coverage *coverage, uint64_t object, uint64_t offset,
                         uint64_t size);
