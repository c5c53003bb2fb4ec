/* Reads how much of a process is resident, without slowing it. */
#pragma once

#include <sys/types.h>

#include "process/cgroup_gauge.h"

/* What memtrace has put into a process, in resident bytes. */
struct own_memory {
    uint64_t anonymous, shared;
};

/* Starts zeroed, but for the descriptor. */
struct memory_gauge {
    struct process_memory_record last;
    struct cgroup_gauge cgroup;
    uint64_t next_page_walk;
    uint64_t raw_peak, own_bytes; /* at the last reading */
    uint64_t variable_bytes;      /* resident in modules' data, at the last scan of pages */
    bool is_rising;               /* the last reading found a new peak */
    int rollup_fd;                /* of smaps_rollup, for a process that is undumpable; or -1 */
};

/* For a new high-water mark, in bytes, that was reached since the last reading. */
void memory_gauge_add_peak(struct memory_gauge *gauge, uint64_t raw_peak);
/* Updates `last`; `thorough` walks the page tables whatever that costs. False if `tid` is gone. */
bool memory_gauge_read(struct memory_gauge *gauge, pid_t tid, struct own_memory own, bool thorough);
void memory_gauge_clear(struct memory_gauge *gauge);
