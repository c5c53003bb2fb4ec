/* The words that the BPF stack walker reads: each module's unwind rows, and each image's ranges. */
#pragma once

#include "process/module.h"

struct store;

struct store *store_new(int map);
void store_free(struct store *store);

/* Stores `code` (struct code_range), with the rows of any module that is new, as a span. */
bool store_add_code(struct store *store, const GArray *code, uint64_t *span, GError **error);
/* For a span of store_add_code() that is no longer published, or 0. */
void store_retire_code(struct store *store, uint64_t span);
