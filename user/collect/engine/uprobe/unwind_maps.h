/*
 * The words that the BPF stack walker reads: each module's unwind rows, and each image's ranges.
 * BPF can search sorted rows, but cannot run the instructions of .eh_frame.
 */
#pragma once

#include "process/module.h"

struct unwind_maps;

struct unwind_maps *unwind_maps_new(int map, int rule_cache_map);
void unwind_maps_free(struct unwind_maps *maps);

/* Stores `code` (struct code_range), with the rows of any module that is new, as a span. */
bool unwind_maps_add_code(struct unwind_maps *maps, const GArray *code, uint64_t *span,
                          GError **error);
/* For a span of store_add_code() that is no longer published, or 0. */
void unwind_maps_retire_code(struct unwind_maps *maps, uint64_t span);
