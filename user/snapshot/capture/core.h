/* Gets at the memory in a core file, as the kernel or gdb's gcore writes it. */
#pragma once

#include "snapshot/model/address_space.h"

/* Who the process was. It lasts as long as the space. */
struct core_process {
    const char *path;                /* of the program; or NULL */
    const char *name, *command_line; /* as far as the core keeps them; or empty */
};

/*
 * Its modules go into `modules`, which must outlast it. Their files are sought in `symbol_paths`,
 * which is NULL or ends in NULL, and where they were. `problems` gains a sentence for each file
 * that is not found, and if the core is cut off or damaged. Memory that is missing is in no region.
 */
struct address_space *capture_core(const char *path, struct module_cache *modules,
                                   const char *const *symbol_paths, struct core_process *process,
                                   GPtrArray *problems, GError **error);
