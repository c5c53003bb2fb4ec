#include "base/memory_budget.h"

#include <glib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/cgroup.h"
#include "base/units.h"

/* If memtrace has less, stopping would give the program next to no more room. */
#define MINOR_PART_OF_CGROUP 16

static const char CGROUP[] = "the limit of its cgroup";

static void tighten(struct memory_budget *budget, uint64_t limit, uint64_t used, const char *name)
{
    uint64_t room = limit - MIN(limit, used);
    bool is_cgroups = name == CGROUP;
    if (!is_cgroups || budget->used > limit / MINOR_PART_OF_CGROUP)
        budget->room_to_record = MIN(budget->room_to_record, room);
    if (room < budget->room) {
        budget->room = room;
        budget->limit = name;
        budget->is_cgroups = is_cgroups;
    }
}

static void apply_cgroups(struct memory_budget *budget, const char *process)
{
    g_autofree char *listing = cgroup_read(process, "cgroup");
    struct cgroup_path path = cgroup_path_parse(listing);
    for (char **folder = path.folders; *folder; folder++) {
        struct cgroup_memory memory = cgroup_memory_read(*folder, path.is_v1);
        if (memory.limit)
            tighten(budget, memory.limit, memory.used, CGROUP);
    }
    cgroup_path_clear(&path);
}

static void apply_rlimit(struct memory_budget *budget, int resource, uint64_t used,
                         const char *name)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0)
        tighten(budget, limit.rlim_cur, used, name);
}

struct memory_budget memory_budget_read(void)
{
    g_autofree char *status = cgroup_read("/proc/self", "status");
    struct memory_budget budget = {.used = cgroup_field(status, "RssAnon:") * KIB,
                                   .room = UINT64_MAX,
                                   .room_to_record = UINT64_MAX,
                                   .data = cgroup_field(status, "VmData:") * KIB};
    uint64_t machine = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    tighten(&budget, machine, budget.used, "this machine's memory");
    apply_rlimit(&budget, RLIMIT_RSS, budget.used, "'ulimit -m'");
    apply_rlimit(&budget, RLIMIT_AS, cgroup_field(status, "VmSize:") * KIB, "'ulimit -v'");
    apply_rlimit(&budget, RLIMIT_DATA, budget.data, "'ulimit -d'");
    apply_cgroups(&budget, "/proc/self");
    return budget;
}

uint64_t memory_room_of(pid_t pid)
{
    g_autofree char *totals = cgroup_read("/proc", "meminfo");
    g_autofree char *process = g_strdup_printf("/proc/%d", pid);
    struct memory_budget budget = {.room = cgroup_field(totals, "MemAvailable:") * KIB};
    apply_cgroups(&budget, process);
    return budget.room;
}
