#include "collect/process/memory_gauge.h"

#include "base/units.h"
#include "collect/process/procfs.h"

/* smaps_rollup walks the page tables under the process's lock, so it gets 1 part in this many. */
#define PAGE_WALK_SHARE 100

static uint64_t bytes_of(const char *text, const char *key)
{
    return procfs_field(text, key, 10) * KIB;
}

static uint64_t less(uint64_t bytes, uint64_t ours)
{
    return bytes - MIN(bytes, ours);
}

bool memory_gauge_read(struct memory_gauge *gauge, pid_t tid, struct own_memory own, bool thorough)
{
    struct process_memory_record *memory = &gauge->last;
    g_autofree char *status = procfs_read(tid, "status", NULL);
    if (!bytes_of(status, "VmSize"))
        return false;
    uint64_t anonymous = bytes_of(status, "RssAnon"), shmem = bytes_of(status, "RssShmem");
    own = (struct own_memory){MIN(own.anonymous, anonymous), MIN(own.shared, shmem)};
    memory->rss = less(bytes_of(status, "VmRSS"), own.anonymous + own.shared);
    /* Our share of a new high-water mark is what it is now, give or take one tick's growth. */
    uint64_t raw_peak = bytes_of(status, "VmHWM");
    if (raw_peak > gauge->raw_peak)
        memory->peak_rss = MAX(memory->peak_rss, less(raw_peak, own.anonymous + own.shared));
    memory->peak_rss = MAX(memory->peak_rss, memory->rss);
    gauge->raw_peak = raw_peak;
    memory->anonymous = anonymous - own.anonymous;
    memory->file = bytes_of(status, "RssFile");
    memory->shmem = shmem - own.shared;
    memory->swap = bytes_of(status, "VmSwap");

    uint64_t start = monotonic_ns();
    if (!thorough && start < gauge->next_page_walk)
        return true;
    g_autofree char *rollup = procfs_read(tid, "smaps_rollup", NULL);
    gauge->next_page_walk = start + (monotonic_ns() - start) * PAGE_WALK_SHARE;
    if (rollup && *rollup) {
        memory->pss = less(bytes_of(rollup, "Pss"), own.anonymous + own.shared / 2);
        /* Of our shared pages, those that memtrace has not touched yet show as private. */
        uint64_t shared = bytes_of(rollup, "Shared_Dirty");
        memory->private_dirty =
            less(bytes_of(rollup, "Private_Dirty"), own.anonymous + less(own.shared, shared));
        memory->shared = bytes_of(rollup, "Shared_Clean") + less(shared, own.shared);
    }
    return true;
}
