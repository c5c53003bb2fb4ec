/* Names addresses: functions, inlined calls and lines. For one thread at a time. */
#pragma once

#include "base/source_location.h"
#include "binary/elf_file.h"

struct symbolizer;

/* An array of struct source_location that owns their texts. */
GArray *symbols_new(void);

/* Where separate debug files are sought, by build ID and debug link. Never on the network. */
struct debug_search {
    int root_fd;                     /* the traced process's root, tried before ours; or -1 */
    const char *const *symbol_paths; /* further folders and files, ending in NULL; or NULL */
};

/*
 * Reads nothing until the first lookup, and then through its own handle, so another thread may go
 * on using `file`. It copies what it needs of `search`.
 */
struct symbolizer *symbolizer_new(struct elf_file *file, const struct debug_search *search);
/*
 * For a module that a session names: finds a file with that build ID in the symbol paths, at
 * `path` or among the debug files. NULL if there is none; `*mismatch` if only another build is.
 */
struct symbolizer *symbolizer_find(const char *path, const char *build_id,
                                   const struct debug_search *search, bool *mismatch);
void symbolizer_free(struct symbolizer *symbolizer);
DEFINE_OWNED(symbolizer, symbolizer_free)

/*
 * struct source_location for the instruction that covers an ELF address, innermost inlined function
 * first. Empty rather than named after a symbol that does not cover the address, or after a file
 * that has changed. Unref it.
 */
GArray *symbolizer_lookup(struct symbolizer *symbolizer, uint64_t address);
/* The first .dwo file that a lookup has needed and not found, or NULL. */
const char *symbolizer_missing_file(const struct symbolizer *symbolizer);

/* These give ELF addresses, as uint64_t. Where each function begins that name_means() by `name`: */
GArray *symbolizer_find_function(struct symbolizer *symbolizer, const char *name);
/* Where each copy of a line begins, or of the next that has code. `file` is the end of a path. */
GArray *symbolizer_find_line(struct symbolizer *symbolizer, const char *file, uint32_t line);
