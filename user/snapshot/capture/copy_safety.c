#include "snapshot/capture/copy_safety.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "abi/recorder_memory.h"
#include "base/memory_budget.h"
#include "base/numbers.h"
#include "base/units.h"
#include "process/injection.h"
#include "snapshot/capture/kernel_words.h"
#include "snapshot/model/devices.h"

#define INITIAL_PID_NAMESPACE "pid:[4026531836]"
/* There must be room for the program to write to all its memory, or at least to this much. */
#define MAX_WRITTEN (1024 * MIB)
/* What a program may take before a copy that is being watched is gone. */
#define MIN_RESERVE (64 * MIB)
#define MAX_RESERVE (512 * MIB)
#define REAPING_TIME (30 * NS_PER_MS)
#define REAPING_POLL_US 1000

static bool is_init(pid_t pid)
{
    g_autofree char *status = procfs_read(pid, "status", NULL);
    const char *ids = status ? strstr(status, "\nNSpid:") : NULL;
    const char *end = ids ? strchr(ids + 1, '\n') : NULL;
    return end && !strncmp(end - 2, "\t1", 2);
}

/* Of the process's PID namespace; 0 if that cannot be told. */
static pid_t find_init(pid_t pid, const char *namespace)
{
    g_autofree char *own = procfs_link(getpid(), "ns/pid");
    if (!g_strcmp0(own, namespace))
        return 1;
    for (struct process_stat stat; !is_init(pid); pid = stat.parent)
        if (!procfs_stat(pid, &stat))
            return 0;
    g_autofree char *found = procfs_link(pid, "ns/pid");
    return g_strcmp0(found, namespace) ? 0 : pid;
}

/* That of a container may be a mere `sleep`, which has no children, or else leaves them zombies. */
static bool reaps_orphans(pid_t init)
{
    g_autoptr(GArray) children = procfs_children(init);
    struct process_stat stat;
    /* Every child is a zombie for a moment. */
    uint64_t deadline = monotonic_ns() + REAPING_TIME;
    FOR_EACH_IN (const pid_t, child, children) {
        while (procfs_stat(*child, &stat) && stat.state == 'Z') {
            if (monotonic_ns() > deadline)
                return false;
            g_usleep(REAPING_POLL_US);
        }
    }
    return children->len;
}

static bool is_recorded(pid_t pid)
{
    g_autofree char *maps = procfs_read(pid, "maps", NULL);
    return maps && strstr(maps, SHARED_MEMORY_PATH);
}

static bool check_adopter(const struct tracee *tracee, GError **error)
{
    if (is_init(tracee->pid))
        return failure(error, "it is PID 1 of its namespace, and would adopt a copy of itself");
    g_autofree char *namespace = procfs_link(tracee->anchor, "ns/pid");
    g_autofree char *for_children = procfs_link(tracee->anchor, "ns/pid_for_children");
    if (g_strcmp0(namespace, for_children))
        return failure(error, "its children belong to another PID namespace");
    if (!g_strcmp0(namespace, INITIAL_PID_NAMESPACE))
        return true;
    pid_t init = find_init(tracee->pid, namespace);
    if (!init || !reaps_orphans(init))
        return failure(error, "PID 1 of its namespace might leave a copy of it as a zombie");
    return !is_recorded(init) ||
           failure(error, "PID 1 of its namespace is traced, and would adopt a copy of it");
}

/* Under strict accounting a fork is charged in full, and the program's next mmap might fail. */
static bool can_commit(uint64_t bytes)
{
    g_autofree char *mode = NULL, *totals = NULL;
    if (!g_file_get_contents("/proc/sys/vm/overcommit_memory", &mode, NULL, NULL) || *mode != '2')
        return true;
    g_file_get_contents("/proc/meminfo", &totals, NULL, NULL);
    return excess(procfs_field(totals, "CommitLimit", 10),
                  procfs_field(totals, "Committed_AS", 10)) >= bytes / KIB;
}

bool copy_check_process(const struct tracee *tracee, uint64_t *reserve, GError **error)
{
    if (tracee->trapper)
        return failure(error, "its memory accesses are being traced");
    if (thread_is_sandboxed(tracee->anchor))
        return failure(error, "its seccomp filter might kill it for making a copy of itself");
    g_autofree char *status = procfs_read(tracee->anchor, "status", NULL);
    if (procfs_field(status, "VmPin", 10))
        return failure(error, "it has memory that is pinned for a device");
    uint64_t anonymous = procfs_field(status, "RssAnon", 10) * KIB;
    *reserve = CLAMP(anonymous / 4, MIN_RESERVE, MAX_RESERVE);
    uint64_t needed = procfs_field(status, "VmPTE", 10) * KIB + MIN(anonymous, MAX_WRITTEN);
    if (memory_room_of(tracee->anchor) < needed + *reserve)
        return failure(error, "its cgroup or the machine has too little memory left for a copy");
    if (!can_commit(2 * procfs_field(status, "VmData", 10) * KIB))
        return failure(error, "vm.overcommit_memory leaves too little room for a copy");
    return check_adopter(tracee, error);
}

/* Before Linux 6.5, direct I/O does not pin its pages, and after a fork may fill the copy's. */
static bool pins_direct_io(void)
{
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, "6.5") >= 0;
}

bool copy_check_regions(pid_t tid, const GArray *regions, GArray *uncopied, GError **error)
{
    FOR_EACH_IN (const struct region, region, regions)
        if (region_is_device(region))
            return failure(error, "it maps %s, whose driver may not allow for a fork",
                           region->path);
    if (kernel_has_aio(regions) && !pins_direct_io())
        return failure(error, "its asynchronous I/O may not survive a fork");

    g_autofree char *text = procfs_read(tid, "smaps", NULL);
    if (!text)
        return failure(error, "its smaps file cannot be read");
    char *rest = text;
    struct address_span span = {0};
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (g_ascii_isxdigit(*line) && !g_ascii_isupper(*line)) {
            span.start = strtoull(line, &line, 16);
            span.end = strtoull(line + 1, NULL, 16);
        } else if (!g_str_has_prefix(line, "VmFlags:")) {
            continue;
        } else if (strstr(line, " um") || strstr(line, " uw") || strstr(line, " ui")) {
            return failure(error, "it uses userfaultfd, whose handler a fork may wait for");
        } else if (!strstr(line, " ms") &&
                   (strstr(line, " dc") || strstr(line, " wf") || strstr(line, " ht"))) {
            /* A copy loses a private hugetlb page when there is no other for the program. */
            g_array_append_val(uncopied, span);
        }
    }
    return true;
}
