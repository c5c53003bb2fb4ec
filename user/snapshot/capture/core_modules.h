/* Finds the files of the program and libraries that a core file's process had loaded. */
#pragma once

#include "snapshot/capture/core_file.h"

struct core_module {
    uint64_t start, end, bias;
    const char *path;            /* as the process knew it */
    const struct module *module; /* NULL if no file of that build was found */
    bool is_unchecked;           /* the core file lacks its first page, which tells the build */
};

/*
 * struct core_module, in rising order. Each file is sought in `symbol_paths` and then where it was.
 * `problems` gains a sentence for each that is missing, or is there only as another build.
 */
GArray *core_modules_find(const struct core_file *core, struct module_cache *cache,
                          const char *const *symbol_paths, GPtrArray *problems);
