#include "collect/snapshots/interim.h"

#include "base/numbers.h"
#include "base/units.h"

#define FIRST_AGE (500 * NS_PER_MS)
#define LONG_INTERVAL (8 * NS_PER_SECOND)
#define MIN_ANONYMOUS MIB
/* A process with less of its cgroup's limit is no threat yet, nor is a smaller gain. */
#define MIN_PART_OF_LIMIT 32

struct timing {
    uint64_t first_seen, due;
    uint64_t last_seen;
    uint64_t anonymous, cgroup_used; /* at its last snapshot, or when it was first seen */
};

struct interim_schedule {
    struct snapshotter *snapshotter;
    bool goes_by_age;
    GHashTable *timings; /* by image */
};

struct interim_schedule *interim_schedule_new(struct snapshotter *snapshotter, bool goes_by_age)
{
    struct interim_schedule schedule = {snapshotter, goes_by_age,
                                        .timings = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return g_memdup2(&schedule, sizeof schedule);
}

void interim_schedule_free(struct interim_schedule *schedule)
{
    g_hash_table_unref(schedule->timings);
    g_free(schedule);
}

static struct timing *timing_of(struct interim_schedule *schedule, const struct tracee *tracee,
                                uint64_t now)
{
    uint32_t image = tracee->id;
    struct timing *timing = g_hash_table_lookup(schedule->timings, GUINT_TO_POINTER(image));
    if (!timing) {
        timing = g_new(struct timing, 1);
        *timing = (struct timing){now, .due = schedule->goes_by_age ? now + FIRST_AGE : UINT64_MAX,
                                  .anonymous = tracee->gauge.last.anonymous,
                                  .cgroup_used = tracee->gauge.last.cgroup_used};
        g_hash_table_insert(schedule->timings, GUINT_TO_POINTER(image), timing);
    }
    timing->last_seen = now;
    return timing;
}

static gboolean is_gone(G_GNUC_UNUSED void *image, void *timing, void *now)
{
    return ((struct timing *)timing)->last_seen != *(uint64_t *)now;
}

/* Each time that it doubles, or that its cgroup loses a third of the room that it had. */
static bool nears_limit(const struct timing *timing, const struct process_memory_record *memory)
{
    uint64_t least = memory->limit / MIN_PART_OF_LIMIT;
    uint64_t gain = excess(memory->cgroup_used, timing->cgroup_used);
    return memory->limit && memory->anonymous >= MAX(least, timing->anonymous + MIN_ANONYMOUS) &&
           gain >= least &&
           gain >= MIN(timing->anonymous, excess(memory->limit, memory->cgroup_used) / 2);
}

void interim_schedule_tick(struct interim_schedule *schedule, const GPtrArray *tracees)
{
    uint64_t now = monotonic_ns();
    struct tracee *chosen = NULL;
    struct timing *earliest = NULL;
    bool is_urgent = false;
    for (guint i = 0; i < tracees->len; i++) {
        struct tracee *tracee = tracees->pdata[i];
        const struct process_memory_record *memory = &tracee->gauge.last;
        struct timing *timing = timing_of(schedule, tracee, now);
        if (tracee->is_exiting || memory->anonymous < MIN_ANONYMOUS)
            continue;
        /* The OOM killer picks the largest. */
        bool is_near = nears_limit(timing, memory);
        if (is_near ? !is_urgent || memory->anonymous > chosen->gauge.last.anonymous
                    : !is_urgent && timing->due <= (earliest ? earliest->due : now)) {
            chosen = tracee;
            earliest = timing;
            is_urgent = is_near;
        }
    }
    g_hash_table_foreach_remove(schedule->timings, is_gone, &now);

    if (!chosen || !snapshotter_is_idle(schedule->snapshotter, !is_urgent))
        return;
    uint64_t age = now - earliest->first_seen;
    earliest->due =
        schedule->goes_by_age ? now + CLAMP(age, FIRST_AGE, LONG_INTERVAL + age / 4) : UINT64_MAX;
    earliest->anonymous = chosen->gauge.last.anonymous;
    earliest->cgroup_used = chosen->gauge.last.cgroup_used;
    snapshotter_take(
        schedule->snapshotter, chosen,
        &(struct snapshot_order){.trigger = SNAPSHOT_INTERIM, .is_near_limit = is_urgent});
}
