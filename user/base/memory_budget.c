#include "base/memory_budget.h"

#include <glib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/units.h"

static const char CGROUP[] = "the limit of its cgroup";

static const struct cgroup_version {
    const char *line, *mount, *limit, *usage, *reclaimable[2];
} VERSIONS[] = {
    {"\n0::",
     "/sys/fs/cgroup",
     "memory.max",
     "memory.current",
     {"\ninactive_file ", "\nactive_file "}},
    {":memory:",
     "/sys/fs/cgroup/memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"\ntotal_inactive_file ", "\ntotal_active_file "}},
};

static void tighten(struct memory_budget *budget, uint64_t limit, uint64_t used, const char *name)
{
    uint64_t room = limit - MIN(limit, used);
    if (room < budget->room)
        *budget = (struct memory_budget){budget->used, room, name, name == CGROUP, budget->data};
}

static char *read_in(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : NULL;
}

static uint64_t number_after(const char *text, const char *label)
{
    const char *found = text ? strstr(text, label) : NULL;
    return found ? g_ascii_strtoull(found + strlen(label), NULL, 10) : 0;
}

static void apply_cgroup(struct memory_budget *budget, const struct cgroup_version *version,
                         const char *folder, uint64_t machine)
{
    g_autofree char *limit_text = read_in(folder, version->limit);
    uint64_t limit = number_after(limit_text, "");
    if (!limit || limit >= machine)
        return;
    g_autofree char *usage = read_in(folder, version->usage);
    g_autofree char *details = read_in(folder, "memory.stat");
    uint64_t used = number_after(usage, "");
    for (size_t i = 0; i < G_N_ELEMENTS(version->reclaimable); i++)
        used -= MIN(used, number_after(details, version->reclaimable[i]));
    tighten(budget, limit, used, CGROUP);
}

static void apply_cgroups(struct memory_budget *budget, const char *process, uint64_t machine)
{
    g_autofree char *listed = read_in(process, "cgroup");
    g_autofree char *lines = g_strconcat("\n", listed, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(VERSIONS); i++) {
        const char *line = strstr(lines, VERSIONS[i].line);
        if (!line)
            continue;
        line += strlen(VERSIONS[i].line);
        g_autofree char *path = g_strndup(line, strcspn(line, "\n"));
        /* Each ancestor's limit holds too. In a container, only the topmost may be there. */
        for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
            *end = '\0';
            g_autofree char *folder = g_strconcat(VERSIONS[i].mount, path, NULL);
            apply_cgroup(budget, &VERSIONS[i], folder, machine);
        }
    }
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
    g_autofree char *status = read_in("/proc/self", "status");
    struct memory_budget budget = {.used = number_after(status, "\nRssAnon:") * KIB,
                                   .room = UINT64_MAX,
                                   .data = number_after(status, "\nVmData:") * KIB};
    uint64_t machine = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    tighten(&budget, machine, budget.used, "this machine's memory");
    apply_rlimit(&budget, RLIMIT_RSS, budget.used, "'ulimit -m'");
    apply_rlimit(&budget, RLIMIT_AS, number_after(status, "\nVmSize:") * KIB, "'ulimit -v'");
    apply_rlimit(&budget, RLIMIT_DATA, budget.data, "'ulimit -d'");
    apply_cgroups(&budget, "/proc/self", machine);
    return budget;
}

uint64_t memory_room_of(pid_t pid)
{
    g_autofree char *totals = read_in("/proc", "meminfo");
    g_autofree char *process = g_strdup_printf("/proc/%d", pid);
    struct memory_budget budget = {.room = number_after(totals, "\nMemAvailable:") * KIB};
    apply_cgroups(&budget, process, number_after(totals, "MemTotal:") * KIB);
    return budget.room;
}
