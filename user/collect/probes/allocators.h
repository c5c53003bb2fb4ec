/*
 * The copies of jemalloc and mimalloc in a file: their prefixes, their code, and whether they can
 * be traced. A prefix is known by several names that only that allocator has, so that an unrelated
 * foo_malloc is left alone.
 */
#pragma once

#include "binary/elf_file.h"
#include "collect/probes/table.h"

struct allocators;

/* `functions` (struct elf_function) are the file's, and need not include the mangled ones. */
struct allocators *allocators_find(struct elf_file *file, const GArray *functions,
                                   const struct probe_table *table);
void allocators_free(struct allocators *allocators);
DEFINE_OWNED(allocators, allocators_free)

/* The row for an entry point of one of them; or NULL. */
const struct probe *allocators_find_probe(const struct allocators *allocators, const char *symbol);

/*
 * Removes from `sites` (struct probe_site) an allocator that some calls reach without passing a
 * site, as the compiler has inlined or specialised an entry point: a missed release would look like
 * a leak. Returns its name, or NULL. CPython's own mimalloc is removed too, with no name, as it is
 * seen through the interpreter's hooks.
 */
const char *allocators_remove_untraceable(struct allocators *allocators, GArray *sites);

/* The code (struct address_span) of those that remain, or of a library that is an allocator. */
GArray *allocators_code(const struct allocators *allocators);
