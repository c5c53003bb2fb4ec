/*
 * Attaches a BPF program to places in a file, for one process only. A uprobe_multi link is bound to
 * the first thread and sees nothing new once that is gone, so the probes are then bound again as
 * perf links on a live thread. Links are closed on other threads, as each takes the kernel tens of
 * milliseconds.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "collect/engine/uprobe/programs.h"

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
/*
 * That link if `multi`, or else a perf event for each probe, good for all threads while `tid`
 * lives. Appends to `fds`.
 */
bool links_create(const struct programs *programs, bool multi, pid_t tid,
                  const struct probe_group *group, GArray *fds, GError **error);

/*
 * Closing a link takes the kernel tens of milliseconds, so it is done on other threads, where the
 * system allows any.
 */
struct link_closer;

struct link_closer *link_closer_new(void);
/* Empties `fds`. */
void link_closer_take(struct link_closer *closer, GArray *fds);
/* Waits for the last. */
void link_closer_free(struct link_closer *closer);
