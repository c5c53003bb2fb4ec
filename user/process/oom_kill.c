#include "process/oom_kill.h"

#include <signal.h>
#include <sys/sysinfo.h>

#include "base/numbers.h"
#include "base/units.h"
#include "process/procfs.h"

/* Between reaching a limit and the end of the victim, the kernel writes a long report. */
#define MAX_KILL_DELAY (5 * NS_PER_SECOND)

static uint64_t footprint(const struct cgroup_gauge *gauge)
{
    return gauge->memory->anonymous + gauge->memory->shmem + gauge->memory->swap;
}

/* The high-water mark may be from after the last reading. */
static uint64_t highest_footprint(const struct cgroup_gauge *gauge)
{
    return excess(gauge->memory->peak_rss, gauge->memory->file) + gauge->memory->swap;
}

static uint64_t count_larger_deaths(const struct cgroup_gauge *gauge)
{
    uint64_t count = 0;
    for (const GList *each = gauge->cgroup->members.head; each; each = each->next) {
        const struct cgroup_gauge *other = each->data;
        count += footprint(other) > footprint(gauge) && procfs_is_dying(other->pid);
    }
    return count;
}

/* The OOM killer picks the largest process, and this says whether an untraced one could be that. */
static bool could_be_outweighed(const struct cgroup_gauge *gauge, uint64_t capacity)
{
    uint64_t traced = 0;
    for (const GList *each = gauge->cgroup->members.head; each; each = each->next)
        traced += each->data == gauge ? highest_footprint(gauge) : footprint(each->data);
    return excess(capacity, traced) > highest_footprint(gauge);
}

static const struct cgroup_level *find_full_level(const struct cgroup_state *cgroup)
{
    for (size_t i = 0; cgroup->path.folders[i]; i++) {
        const struct cgroup_level *level = &cgroup->levels[i];
        if (level->limit && level->hit_time && monotonic_ns() - level->hit_time < MAX_KILL_DELAY)
            return level;
    }
    /* Its counts went with it. */
    return cgroup->is_removed ? cgroup_state_tightest(cgroup) : NULL;
}

/* memory.oom.group counts from the process's own cgroup up to the one that was full. */
static bool kills_group(const struct cgroup_state *cgroup, const struct cgroup_level *full)
{
    for (size_t i = 0; cgroup->path.folders[i] && (!full || &cgroup->levels[i] <= full); i++)
        if (cgroup_number(cgroup->path.folders[i], "memory.oom.group", 0))
            return true;
    return false;
}

/* In a container the topmost folder is not the root, which has files of its own. */
static bool sees_every_limit(const struct cgroup_path *path)
{
    guint count = g_strv_length(path->folders);
    g_autofree char *text =
        count ? cgroup_read(path->folders[count - 1], path->is_v1 ? "release_agent" : "cgroup.type")
              : NULL;
    return count && (text != NULL) == path->is_v1;
}

static uint64_t machine_capacity(void)
{
    struct sysinfo machine = {0};
    sysinfo(&machine);
    return ((uint64_t)machine.totalram + machine.totalswap) * machine.mem_unit;
}

void oom_kill_judge(const struct cgroup_gauge *gauge, struct image_end_record *end)
{
    struct cgroup_state *cgroup = gauge->cgroup;
    if (!cgroup || !(end->end_reason == IMAGE_GONE ||
                     (end->end_reason == IMAGE_KILLED && end->status == SIGKILL)))
        return;
    cgroup_state_read(cgroup);
    bool has_own_count =
        cgroup->kills.counted > gauge->kills || (cgroup->kills_folder && !cgroup->is_removed);
    struct kill_count *kills = has_own_count ? &cgroup->kills : cgroup->machine_kills;
    uint64_t before = MAX(kills->attributed, has_own_count ? gauge->kills : gauge->machine_kills);
    if (kills->counted <= before || kills->counted - before <= count_larger_deaths(gauge))
        return;
    kills->attributed = before + 1;

    const struct cgroup_level *full = find_full_level(cgroup);
    end->oom_cause = full                              ? OOM_CGROUP
                     : sees_every_limit(&cgroup->path) ? OOM_MACHINE
                                                       : OOM_UNKNOWN;
    end->limit = full ? full->limit : machine_capacity();
    end->is_group_kill = kills_group(cgroup, full);
    end->is_oom_doubtful =
        cgroup->is_removed ||
        (!end->is_group_kill &&
         could_be_outweighed(gauge, excess(end->limit, full ? full->tracing_used : 0)));
}
