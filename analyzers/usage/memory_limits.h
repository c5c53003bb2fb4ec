/* The cgroup limit that each process was under, and how it fared. */
#pragma once

#include "analyzers/core/analyzer.h"
#include "analyzers/core/series.h"

struct limit_reading {
    uint64_t time;
    struct process_memory_record memory;
    uint64_t allocated; /* see host_allocated_bytes() */
};

struct limit_history {
    struct limit_reading before_last, last; /* `last` is kept with or without a limit */
    uint64_t peak_used;
    /* Its cgroup's use less memtrace's, from the first reading under that cgroup. */
    struct series used;
    uint64_t first_time;
    struct image_end_record end; /* zeros unless it ended in the window */
    uint64_t late_bytes; /* unless 0, `end` tells of a kill after recording, when it had this */

    /* For the findings to fill in. */
    enum oom_verdict {
        OOM_NOT_KILLED,
        OOM_PROBABLY_KILLED,
        OOM_KILLED
    } verdict;
    uint64_t seconds_to_limit; /* 0 if there is no forecast */
};

struct memory_limits {
    GArray *histories; /* by image */
};

static inline struct limit_history *limit_history(const struct analysis *analysis, uint32_t image)
{
    return SLOT(analysis->limits->histories, struct limit_history, image);
}

/* What counts against a limit, and cannot be reclaimed. */
static inline uint64_t unreclaimable_bytes(const struct process_memory_record *memory)
{
    return memory->anonymous + memory->shmem + memory->swap;
}

/* The image's live heap blocks and its own mappings, touched or not. */
uint64_t host_allocated_bytes(const struct replay *replay, uint32_t image);
/* "256.0 MiB", or "320.0 MiB, with 64.0 MiB of swap". It lasts as long as the analysis. */
const char *describe_limit(struct analysis *analysis, uint64_t limit, uint64_t swap);
