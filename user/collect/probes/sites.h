/*
 * The functions of a file that the probe table names. Above threshold 1, the plain `new` of a
 * shared libstdc++ or libc++ is left out: the hook on malloc sees the same block, and costs less
 * than one on a function that throws. The sizes differ only for new(0), which asks for 1 byte.
 */
#pragma once

#include "binary/elf_file.h"
#include "collect/probes/table.h"

struct probe_site {
    uint64_t address, size; /* of the function; the size may be 0 */
    const char *symbol;
    uint16_t row;
};

/*
 * struct probe_site, one for each address. A function that only jumps to a probed one is left out.
 * `*hides_heap` says that it is a stripped sanitizer, whose allocator cannot be probed safely.
 */
GArray *sites_find(struct elf_file *file, const struct probe_table *table, uint64_t threshold,
                   bool *hides_heap);

/* The kernel that a function of PoCL's runs a work-group of, or NULL. Free it. */
char *site_kernel_name(const char *symbol);
