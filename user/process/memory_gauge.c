#include "process/memory_gauge.h"

#include <signal.h>

#include "base/cleanup.h"
#include "base/units.h"
#include "process/page_scan.h"
#include "process/procfs.h"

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

/* Our share only grows, and the recorder asks for a reading before it grows much. */
void memory_gauge_add_peak(struct memory_gauge *gauge, uint64_t raw_peak)
{
    gauge->last.peak_rss = MAX(gauge->last.peak_rss, less(raw_peak, gauge->own_bytes));
    gauge->raw_peak = raw_peak;
}

bool memory_gauge_read(struct memory_gauge *gauge, pid_t tid, struct own_memory own, bool thorough)
{
    struct process_memory_record *memory = &gauge->last;
    cgroup_gauge_read(&gauge->cgroup, tid);
    g_autofree char *status = procfs_read(tid, "status", NULL);
    if (!bytes_of(status, "VmSize"))
        return false;
    if (!(procfs_field(status, "ShdPnd", 16) & 1U << (SIGKILL - 1)))
        cgroup_gauge_confirm(&gauge->cgroup, (pid_t)procfs_field(status, "Tgid", 10), memory);
    uint64_t anonymous = bytes_of(status, "RssAnon"), shmem = bytes_of(status, "RssShmem");
    own = (struct own_memory){MIN(own.anonymous, anonymous), MIN(own.shared, shmem)};
    memory->rss = less(bytes_of(status, "VmRSS"), own.anonymous + own.shared);
    uint64_t raw_peak = bytes_of(status, "VmHWM"), old_peak = memory->peak_rss;
    if (raw_peak > MAX(gauge->raw_peak, bytes_of(status, "VmRSS")))
        memory_gauge_add_peak(gauge, raw_peak);
    memory->peak_rss = MAX(memory->peak_rss, memory->rss);
    gauge->is_rising = memory->peak_rss > old_peak;
    gauge->raw_peak = raw_peak;
    gauge->own_bytes = own.anonymous + own.shared;
    memory->anonymous = anonymous - own.anonymous;
    memory->file = bytes_of(status, "RssFile");
    memory->shmem = shmem - own.shared;
    memory->swap = bytes_of(status, "VmSwap");
    if (gauge->variable_bytes)
        memory->static_data = gauge->variable_bytes + bytes_of(status, "VmStk");

    uint64_t start = monotonic_ns();
    if (!thorough && start < gauge->next_page_walk)
        return true;
    uint64_t spent = thread_cpu_time();
    g_autofree char *rollup = gauge->rollup_fd >= 0 ? procfs_read_again(gauge->rollup_fd)
                                                    : procfs_read(tid, "smaps_rollup", NULL);
    gauge->next_page_walk = start + (thread_cpu_time() - spent) * PAGE_WALK_SHARE;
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

void memory_gauge_clear(struct memory_gauge *gauge)
{
    close_fd(&gauge->rollup_fd);
    cgroup_gauge_clear(&gauge->cgroup);
}
