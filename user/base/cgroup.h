/* The files of memory cgroups, v1 and v2, where systemd and container runtimes mount them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct cgroup_path {
    bool is_v1;
    char **folders; /* of a cgroup and then of its ancestors, whose limits hold too */
};

/* From the text of /proc/PID/cgroup, which may be NULL. In a container some may not exist. */
struct cgroup_path cgroup_path_parse(const char *listing);
void cgroup_path_clear(struct cgroup_path *path);

/* NULL if the file cannot be read. */
char *cgroup_read(const char *folder, const char *name);
/* The number that a file holds; `otherwise` if it is missing or says "max". */
uint64_t cgroup_number(const char *folder, const char *name, uint64_t otherwise);
/* The number after `key` and a space at the start of a line, or 0. `text` may be NULL. */
uint64_t cgroup_field(const char *text, const char *key);

struct cgroup_memory {
    uint64_t limit; /* 0 if it has none below the machine's memory; the rest are then 0 too */
    uint64_t used;  /* less the caches that the kernel would reclaim */
    uint64_t swapped;
};

struct cgroup_memory cgroup_memory_read(const char *folder, bool is_v1);
/* How much its processes may have in swap; UINT64_MAX for no limit. */
uint64_t cgroup_swap_limit(const char *folder, bool is_v1);
