#include "collect/process/memory_gauge.h"

#include "base/units.h"
#include "collect/process/procfs.h"

/* smaps_rollup walks the page tables under the process's lock, so it gets 1 part in this many. */
#define PAGE_WALK_SHARE 100

static uint64_t bytes_of(const char *text, const char *key)
{
    return procfs_field(text, key, 10) * KIB;
}

bool memory_gauge_read(struct memory_gauge *gauge, pid_t tid, bool thorough)
{
    struct process_memory_record *memory = &gauge->last;
    g_autofree char *status = procfs_read(tid, "status", NULL);
    if (!bytes_of(status, "VmSize"))
        return false;
    memory->rss = bytes_of(status, "VmRSS");
    memory->peak_rss = bytes_of(status, "VmHWM");
    memory->anonymous = bytes_of(status, "RssAnon");
    memory->file = bytes_of(status, "RssFile");
    memory->shmem = bytes_of(status, "RssShmem");
    memory->swap = bytes_of(status, "VmSwap");

    uint64_t start = monotonic_ns();
    if (!thorough && start < gauge->next_page_walk)
        return true;
    g_autofree char *rollup = procfs_read(tid, "smaps_rollup", NULL);
    gauge->next_page_walk = start + (monotonic_ns() - start) * PAGE_WALK_SHARE;
    if (rollup && *rollup) {
        memory->pss = bytes_of(rollup, "Pss");
        memory->private_dirty = bytes_of(rollup, "Private_Dirty");
        memory->shared = bytes_of(rollup, "Shared_Clean") + bytes_of(rollup, "Shared_Dirty");
    }
    return true;
}
