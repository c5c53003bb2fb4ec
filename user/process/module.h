/* The files whose code the traced processes run, each read once however many map it. */
#pragma once

#include "collect/probes/sites.h"
#include "process/cpython.h"
#include "process/procfs.h"

/* Lasts, unchanged, as long as its cache. */
struct module {
    uint32_t id;
    struct elf_file *file;
    GArray *sites;          /* struct probe_site */
    bool hides_heap;        /* see sites_find() */
    struct cpython *python; /* or NULL */
    int root_fd;            /* of the first process to map it, where that is not our own; or -1 */
};

/* An executable region of a module. */
struct code_range {
    uint64_t start, end, bias;
    uint64_t offset, inode;      /* to know the region again */
    const struct module *module; /* NULL when the file cannot be read */
    bool is_new;                 /* the latest scan was the first to see it */
};

/* The one of `code`, in rising order, that holds a run-time address; or NULL. */
const struct code_range *code_range_at(const GArray *code, uint64_t address);

struct module_cache;

struct module_cache *module_cache_new(const struct probe_table *table, uint64_t threshold);
void module_cache_free(struct module_cache *cache);

/* The module that a thread has at `region`. The error's code is ENOEXEC if it is no ELF file. */
const struct module *module_cache_get(struct module_cache *cache, pid_t tid,
                                      const struct region *region, GError **error);
/* Ids count from 1 in the order met; NULL past the last. */
const struct module *module_cache_by_id(const struct module_cache *cache, uint32_t id);
