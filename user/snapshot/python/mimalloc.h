/* Finds the blocks of the mimalloc that is built into a free-threaded CPython. */
#pragma once

#include "snapshot/model/heap.h"

/*
 * Adds the blocks and areas of the allocator that `known_block` is from. False, with nothing added,
 * if that lies in no segment.
 */
bool mimalloc_walk(struct heap *heap, uint64_t known_block);
