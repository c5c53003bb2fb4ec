/*
 * The functions of a file that the probe table names. Above threshold 1, the plain `new` of a
 * shared libstdc++ or libc++ is left out: the hook on malloc sees the same block, and costs less
 * than one on a function that throws. The sizes differ only for new(0), which asks for 1 byte.
 */
#pragma once

#include "collect/probes/table.h"
#include "process/module.h"

struct probe_site {
    uint64_t address, size; /* of the function; the size may be 0 */
    const char *symbol;
    uint16_t row;
};

/*
 * Sets the module's sites, one for each address, and what it says of allocators. A function that
 * only jumps to a probed one is left out.
 */
void sites_find(struct module *module, const struct probe_table *table, uint64_t threshold);

/* The kernel that a function of PoCL's runs a work-group of, or NULL. Free it. */
char *site_kernel_name(const char *symbol);
