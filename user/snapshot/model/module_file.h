/*
 * The snapshots' own handles on the modules' files, so that another thread may go on using the
 * modules. They last from one snapshot to the next, with whatever has been learnt about each.
 */
#pragma once

#include "binary/symbolizer.h"
#include "process/module.h"

struct module_file {
    const struct module *module;
    struct elf_file *elf;
    const char *name; /* without its folder */
    struct debug_search search;
    GData *learnt; /* each user keeps its own under a quark, with g_datalist_id_set_data_full() */
};

struct module_files;

/* `symbol_paths` is NULL, or ends in NULL. It is borrowed. */
struct module_files *module_files_new(const char *const *symbol_paths);
void module_files_free(struct module_files *files);
DEFINE_OWNED(module_files, module_files_free)

/* NULL if the file cannot be read. */
struct module_file *module_files_get(struct module_files *files, const struct module *module);
