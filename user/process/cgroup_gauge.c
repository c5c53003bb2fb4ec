#include "process/cgroup_gauge.h"

#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "base/numbers.h"
#include "base/units.h"
#include "process/procfs.h"

/* Less than the period of readings, so that each round of them has new figures. */
#define MAX_AGE (50 * NS_PER_MS)

static GHashTable *states; /* by listing; NULL while there is none */
static struct kill_count machine_kills;
static uint64_t machine_read_at;

static char *read_kills(const char *folder, bool is_v1)
{
    return cgroup_read(folder, is_v1 ? "memory.oom_control" : "memory.events");
}

/* v2 counts calls of the OOM killer. v1 counts only charges that met the limit. */
static uint64_t count_hits(const char *folder, bool is_v1)
{
    if (is_v1)
        return cgroup_number(folder, "memory.failcnt", 0) +
               cgroup_number(folder, "memory.memsw.failcnt", 0);
    g_autofree char *events = cgroup_read(folder, "memory.events");
    return cgroup_field(events, "oom");
}

/* What the cgroup could have in swap, were all the free swap its own. */
static uint64_t usable_swap(const struct cgroup_path *path, uint64_t swapped)
{
    struct sysinfo machine;
    if (sysinfo(&machine) != 0 || !machine.totalswap)
        return 0;
    uint64_t swappiness = path->is_v1 ? cgroup_number(path->folders[0], "memory.swappiness", 1)
                                      : cgroup_number("/proc/sys/vm", "swappiness", 1);
    uint64_t bytes = swapped + (swappiness ? machine.freeswap * machine.mem_unit : 0);
    for (char **folder = path->folders; *folder; folder++)
        bytes = MIN(bytes, cgroup_swap_limit(*folder, path->is_v1));
    return bytes;
}

static uint64_t own_use_of(const char *folder)
{
    g_autofree char *listing = procfs_read(getpid(), "cgroup", NULL);
    struct cgroup_path own = cgroup_path_parse(listing);
    bool is_inside = g_strv_contains((const char *const *)own.folders, folder);
    cgroup_path_clear(&own);
    g_autofree char *status = is_inside ? procfs_read(getpid(), "status", NULL) : NULL;
    return (procfs_field(status, "RssAnon", 10) + procfs_field(status, "RssShmem", 10) +
            procfs_field(status, "VmSwap", 10)) *
           KIB;
}

static void read_level(struct cgroup_level *level, const char *folder,
                       const struct cgroup_path *path)
{
    struct cgroup_memory memory = cgroup_memory_read(folder, path->is_v1);
    struct stat file;
    /* One that has been removed keeps its last figures. */
    if ((memory.limit || level->limit) && stat(folder, &file) != 0)
        return;
    if (!memory.limit) {
        level->limit = 0;
        return;
    }
    level->inode = file.st_ino;
    level->swap_limit = usable_swap(path, memory.swapped);
    level->limit = memory.limit + level->swap_limit;
    level->used = memory.used + memory.swapped;
    level->tracing_used = own_use_of(folder);
    uint64_t hits = count_hits(folder, path->is_v1);
    /* A limit that is new may have been set below what is in use. */
    if (hits > level->hits && level->has_hits)
        level->hit_time = monotonic_ns();
    level->hits = hits;
}

static void read_state(struct cgroup_state *cgroup, uint64_t max_age)
{
    uint64_t now = monotonic_ns();
    if (now - machine_read_at >= max_age) {
        g_autofree char *counts = cgroup_read("/proc", "vmstat");
        machine_kills.counted = cgroup_field(counts, "oom_kill");
        machine_read_at = now;
    }
    if (now - cgroup->read_at < max_age)
        return;
    cgroup->read_at = now;
    const struct cgroup_path *path = &cgroup->path;
    if (cgroup->kills_folder) {
        g_autofree char *kills = read_kills(cgroup->kills_folder, path->is_v1);
        cgroup->is_removed = !kills;
        cgroup->kills.counted = kills ? cgroup_field(kills, "oom_kill") : cgroup->kills.counted;
    }
    for (size_t i = 0; path->folders[i]; i++) {
        read_level(&cgroup->levels[i], path->folders[i], path);
        cgroup->levels[i].has_hits = true;
    }
}

void cgroup_state_read(struct cgroup_state *cgroup)
{
    read_state(cgroup, 0);
}

const struct cgroup_level *cgroup_state_tightest(const struct cgroup_state *cgroup)
{
    const struct cgroup_level *best = NULL;
    for (size_t i = 0; cgroup->path.folders[i]; i++) {
        const struct cgroup_level *level = &cgroup->levels[i];
        if (level->limit &&
            (!best || excess(level->limit, level->used) < excess(best->limit, best->used)))
            best = level;
    }
    return best;
}

static struct cgroup_state *state_of(const char *listing)
{
    states = states ?: g_hash_table_new(g_str_hash, g_str_equal);
    struct cgroup_state *cgroup = g_hash_table_lookup(states, listing);
    if (cgroup)
        return cgroup;
    cgroup = g_new(struct cgroup_state, 1);
    *cgroup = (struct cgroup_state){g_strdup(listing), cgroup_path_parse(listing),
                                    .machine_kills = &machine_kills};
    cgroup->levels = g_new0(struct cgroup_level, g_strv_length(cgroup->path.folders));
    /* A cgroup without the memory controller is charged to the nearest ancestor that has it. */
    for (char **folder = cgroup->path.folders; *folder && !cgroup->kills_folder; folder++) {
        g_autofree char *kills = read_kills(*folder, cgroup->path.is_v1);
        cgroup->kills_folder = kills ? *folder : NULL;
    }
    g_hash_table_insert(states, cgroup->listing, cgroup);
    return cgroup;
}

static void leave(struct cgroup_gauge *gauge)
{
    struct cgroup_state *cgroup = g_steal_pointer(&gauge->cgroup);
    if (!cgroup)
        return;
    g_queue_unlink(&cgroup->members, &gauge->link);
    if (cgroup->members.length)
        return;
    g_hash_table_remove(states, cgroup->listing);
    if (!g_hash_table_size(states))
        g_clear_pointer(&states, g_hash_table_unref);
    cgroup_path_clear(&cgroup->path);
    g_free(cgroup->levels);
    g_free(cgroup->listing);
    g_free(cgroup);
}

void cgroup_gauge_read(struct cgroup_gauge *gauge, pid_t tid)
{
    uint64_t now = monotonic_ns();
    g_clear_pointer(&gauge->listing, g_free);
    if (now - gauge->listed_at >= MAX_AGE) {
        gauge->listing = procfs_read(tid, "cgroup", NULL) ?: g_strdup("");
        gauge->listed_at = now;
    }
    if (gauge->cgroup)
        read_state(gauge->cgroup, MAX_AGE);
}

void cgroup_gauge_confirm(struct cgroup_gauge *gauge, pid_t pid,
                          struct process_memory_record *memory)
{
    /* Only now, as v1 lists a process that is exiting under the root. */
    if (gauge->listing &&
        (!gauge->cgroup || !g_str_equal(gauge->listing, gauge->cgroup->listing))) {
        leave(gauge);
        gauge->cgroup = state_of(gauge->listing);
        gauge->link.data = gauge;
        g_queue_push_tail_link(&gauge->cgroup->members, &gauge->link);
        read_state(gauge->cgroup, MAX_AGE);
    }
    if (!gauge->cgroup)
        return;
    gauge->pid = pid;
    gauge->memory = memory;
    gauge->kills = gauge->cgroup->kills.counted;
    gauge->machine_kills = machine_kills.counted;
    const struct cgroup_level *tightest = cgroup_state_tightest(gauge->cgroup);
    struct cgroup_level level = tightest ? *tightest : (struct cgroup_level){0};
    memory->cgroup = level.inode;
    memory->limit = level.limit;
    memory->limit_swap = level.swap_limit;
    memory->cgroup_used = level.used;
    memory->tracing_used = level.tracing_used;
}

void cgroup_gauge_clear(struct cgroup_gauge *gauge)
{
    leave(gauge);
    g_clear_pointer(&gauge->listing, g_free);
}
