/*
 * The memory limit that a process is under, and the kernel's counts of OOM kills. Processes of one
 * cgroup share its readings, so the cost does not grow with their number. For one thread only.
 */
#pragma once

#include <sys/types.h>

#include "base/cgroup.h"
#include "session/record.h"

struct kill_count {
    uint64_t counted;
    uint64_t attributed; /* the kills up to this one have a victim, or are too old for one */
};

/* A cgroup, or one of its ancestors. */
struct cgroup_level {
    uint64_t inode;
    uint64_t limit, swap_limit, used, tracing_used; /* as in a reading; `limit` may be 0 */
    uint64_t hits, hit_time; /* how often it was at its limit, and when that count last rose */
    bool has_hits;           /* they have been read */
};

struct cgroup_state {
    char *listing;
    struct cgroup_path path;
    struct cgroup_level *levels; /* one for each folder */
    const char *kills_folder;    /* the first that counts kills; or NULL */
    bool is_removed;             /* that folder has been, as when a container has ended */
    struct kill_count kills;
    struct kill_count *machine_kills;
    uint64_t read_at;
    GQueue members; /* struct cgroup_gauge */
};

/* One process. Starts zeroed. */
struct cgroup_gauge {
    struct cgroup_state *cgroup; /* or NULL */
    GList link;
    pid_t pid;
    const struct process_memory_record *memory;
    uint64_t kills, machine_kills; /* the counts when it was last seen unharmed */
    char *listing;                 /* until it is confirmed */
    uint64_t listed_at;
};

/* Call this before reading the process's status, and the next one if that shows no SIGKILL. */
void cgroup_gauge_read(struct cgroup_gauge *gauge, pid_t tid);
/* Fills in the cgroup's part of `memory`, which must last as long as the gauge. */
void cgroup_gauge_confirm(struct cgroup_gauge *gauge, pid_t pid,
                          struct process_memory_record *memory);
void cgroup_gauge_clear(struct cgroup_gauge *gauge);

/* Reads it now, however recent the last reading is. */
void cgroup_state_read(struct cgroup_state *cgroup);
/* The level with the least room; NULL if none has a limit. */
const struct cgroup_level *cgroup_state_tightest(const struct cgroup_state *cgroup);
