/* Names the instructions of a cubin, which is NVIDIA's ELF file of device code. */
#pragma once

#include "binary/symbolizer.h"

struct cubin;

/* Takes `bytes`, which need not be sound, and reads nothing until the first lookup. */
struct cubin *cubin_new(char *bytes, size_t size);
void cubin_free(struct cubin *cubin);

/*
 * struct source_location for the instruction at `offset` in the kernel of that mangled name,
 * innermost inlined function first. Empty if it has no line. Unref it.
 */
GArray *cubin_lookup(struct cubin *cubin, const char *kernel, uint64_t offset);
