/* Attaches a BPF program to places in a file, for one process only. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/* BPF_TRACE_UPROBE_MULTI, which Debian 12's headers and libbpf predate. */
#define ATTACH_UPROBE_MULTI 48

struct probe_group {
    const char *path;
    const uint64_t *offsets, *cookies;
    uint32_t count;
    bool at_return;
};

/* One link for the whole group, or -1 and errno. `pid` must be a process's first thread. */
int multi_link_create(int program, pid_t pid, const struct probe_group *group);
/* A perf event for each probe, good for all threads while `tid` lives. Appends to `fds`. */
bool perf_links_create(int program, pid_t tid, const struct probe_group *group, GArray *fds,
                       GError **error);

/* Closing a link takes the kernel tens of milliseconds, so it is done on other threads. */
GThreadPool *link_closer_new(void);
/* Empties `fds`. */
void link_closer_take(GThreadPool *closer, GArray *fds);
/* Waits for the last. */
void link_closer_free(GThreadPool *closer);
