/* The files whose code the traced processes run, each read once however many map it. */
#pragma once

#include "process/cpython.h"
#include "process/procfs.h"

/* Lasts, unchanged, while it is in its cache or has a reference. */
struct module {
    uint32_t id;    /* 0 for one of module_cache_add(); no other ever has it */
    char *identity; /* of the file, and the same if that is read again after an eviction */
    struct elf_file *file;
    struct cpython *python; /* or NULL */
    uint64_t loader_debug;  /* in glibc's loader, the address of its struct r_debug; or 0 */
    int root_fd;            /* of the first process to map it, where that is not our own; or -1 */
    /* The tracer sets these with sites_find(), before any other thread sees the module. */
    GArray *sites;   /* struct probe_site */
    bool hides_heap; /* it is a stripped sanitizer, whose allocator cannot be probed safely */
    const char *inlined_allocator; /* the name of one that is therefore not traced; or NULL */
    GArray *allocator_code;        /* struct address_span, in the file's addresses */
    /* The cache's own. */
    uint64_t last_use;
    int is_evicted;
};

/* These three from any thread. */
const struct module *module_ref(const struct module *module);
void module_unref(const struct module *module);
bool module_is_evicted(const struct module *module);

/* A module at an address: one executable region of it, or for the debugger its whole extent. */
struct code_range {
    uint64_t start, end, bias;
    uint64_t offset, inode;      /* to know the region again */
    const struct module *module; /* NULL when the file cannot be read */
    bool is_new;                 /* the latest scan was the first to see it */
};

/* The one of `code`, in rising order, that holds a run-time address; or NULL. */
const struct code_range *code_range_at(const GArray *code, uint64_t address);
/* Whether an ELF address lies in the range. */
bool code_range_holds(const struct code_range *range, uint64_t address);
/* A copy of `code` that holds a reference to each of its modules. */
GArray *code_ranges_copy(const GArray *code);

struct module_cache;

struct module_cache *module_cache_new(void);
void module_cache_free(struct module_cache *cache);

/* The module that a thread has at `region`. The error's code is ENOEXEC if it is no ELF file. */
const struct module *module_cache_get(struct module_cache *cache, pid_t tid,
                                      const struct region *region, GError **error);
/* For a file that no process is known to map, as one that the user has placed. */
const struct module *module_cache_add(struct module_cache *cache, struct elf_file *file);
/* Each module of module_cache_get() once, by rising id; then NULL. */
struct module *module_cache_take_new(struct module_cache *cache);

unsigned module_cache_count(const struct module_cache *cache);
/*
 * Evicts the modules that no range of `codes` (GArray of struct code_range) has, but for the
 * `spared` that were used last. Returns them, with a reference each.
 */
GPtrArray *module_cache_evict(struct module_cache *cache, const GPtrArray *codes, unsigned spared);
