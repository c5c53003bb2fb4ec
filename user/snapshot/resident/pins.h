/* Gathers the live blocks that keep an allocator's free memory from being given back. */
#pragma once

#include "snapshot/model/heap.h"

struct pins;

/* `recorded` is in rising order. */
struct pins *pins_new(const struct heap *heap, const struct recorded_blocks *recorded);
void pins_free(struct pins *pins);

/* Blocks come in rising order, and one may come twice. */
void pins_add(struct pins *pins, const struct heap_block *block, uint64_t pinned);
/* Appends a RECORD_PIN for each of the largest groups, the largest first. */
void pins_write(struct pins *pins, GArray *records);
