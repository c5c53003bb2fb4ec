// An allocator of the kind that users describe with --probe.
#pragma once

#include <cstddef>

extern "C" {
// Throws std::bad_alloc when the pool has no room.
void *pool_take(const char *owner, size_t size);
// The same, by way of an out pointer.
int pool_take_into(void **block, size_t size);
void pool_give(const char *owner, void *block);
}
