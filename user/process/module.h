/* The files whose code the traced processes run, each read once however many map it. */
#pragma once

#include "process/cpython.h"
#include "process/procfs.h"

/* Lasts, unchanged, as long as its cache. */
struct module {
    uint32_t id; /* 0 for one of module_cache_add() */
    struct elf_file *file;
    struct cpython *python; /* or NULL */
    uint64_t loader_debug;  /* in glibc's loader, the address of its struct r_debug; or 0 */
    int root_fd;            /* of the first process to map it, where that is not our own; or -1 */
    /* The tracer sets these with sites_find(), before any other thread sees the module. */
    GArray *sites;   /* struct probe_site */
    bool hides_heap; /* it is a stripped sanitizer, whose allocator cannot be probed safely */
    const char *inlined_allocator; /* the name of one that is therefore not traced; or NULL */
    GArray *allocator_code;        /* struct address_span, in the file's addresses */
};

/* A module at an address: one executable region of it, or for the debugger its whole extent. */
struct code_range {
    uint64_t start, end, bias;
    uint64_t offset, inode;      /* to know the region again */
    const struct module *module; /* NULL when the file cannot be read */
    bool is_new;                 /* the latest scan was the first to see it */
};

/* The one of `code`, in rising order, that holds a run-time address; or NULL. */
const struct code_range *code_range_at(const GArray *code, uint64_t address);

struct module_cache;

struct module_cache *module_cache_new(void);
void module_cache_free(struct module_cache *cache);

/* The module that a thread has at `region`. The error's code is ENOEXEC if it is no ELF file. */
const struct module *module_cache_get(struct module_cache *cache, pid_t tid,
                                      const struct region *region, GError **error);
/* For a file that no process is known to map, as one that the user has placed. */
const struct module *module_cache_add(struct module_cache *cache, struct elf_file *file);
/* Ids count from 1 in the order met; NULL past the last. */
struct module *module_cache_by_id(const struct module_cache *cache, uint32_t id);
