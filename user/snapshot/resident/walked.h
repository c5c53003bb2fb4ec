/* Divides the resident memory of the walked allocators into blocks, overhead and free memory. */
#pragma once

#include "session/record.h"
#include "snapshot/model/heap.h"

/*
 * Takes the heap's areas out of `pages`, a page set, and adds them to `resident`. Appends the
 * records of free memory and of what pins it.
 */
void measure_walked(const struct heap *heap, const struct recorded_blocks *recorded, GArray *pages,
                    struct resident_record *resident, GArray *records);
