/* What the recorded blocks tell of resident memory. They are in rising order. */
#pragma once

#include "session/record.h"
#include "snapshot/model/heap.h"

/*
 * For an allocator with no walker: takes its blocks and mappings out of `pages`, a page set, and
 * adds them to `resident`. What may be unrecorded blocks goes to the other mappings, as does all
 * the rest of `pages`.
 */
void measure_unwalked(const struct heap *heap, const struct recorded_blocks *recorded,
                      GArray *pages, struct resident_record *resident);
/* Appends a RECORD_RESIDENT_BLOCKS for each stack. */
void measure_by_stack(const struct page_states *states, const struct recorded_blocks *recorded,
                      GArray *records);
