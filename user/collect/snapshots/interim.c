#include "collect/snapshots/interim.h"

#include "base/units.h"

#define FIRST_AGE (500 * NS_PER_MS)
#define LONG_INTERVAL (8 * NS_PER_SECOND)
#define MIN_ANONYMOUS MIB

struct timing {
    uint64_t first_seen, due;
    uint64_t last_seen;
};

struct interim_schedule {
    struct snapshotter *snapshotter;
    GHashTable *timings; /* by image */
};

struct interim_schedule *interim_schedule_new(struct snapshotter *snapshotter)
{
    struct interim_schedule schedule = {snapshotter,
                                        .timings = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return g_memdup2(&schedule, sizeof schedule);
}

void interim_schedule_free(struct interim_schedule *schedule)
{
    g_hash_table_unref(schedule->timings);
    g_free(schedule);
}

static struct timing *timing_of(struct interim_schedule *schedule, uint32_t image, uint64_t now)
{
    struct timing *timing = g_hash_table_lookup(schedule->timings, GUINT_TO_POINTER(image));
    if (!timing) {
        timing = g_new(struct timing, 1);
        *timing = (struct timing){now, .due = now + FIRST_AGE};
        g_hash_table_insert(schedule->timings, GUINT_TO_POINTER(image), timing);
    }
    timing->last_seen = now;
    return timing;
}

static gboolean is_gone(G_GNUC_UNUSED void *image, void *timing, void *now)
{
    return ((struct timing *)timing)->last_seen != *(uint64_t *)now;
}

void interim_schedule_tick(struct interim_schedule *schedule, const GPtrArray *tracees)
{
    uint64_t now = monotonic_ns();
    struct tracee *chosen = NULL;
    struct timing *earliest = NULL;
    for (guint i = 0; i < tracees->len; i++) {
        struct tracee *tracee = tracees->pdata[i];
        struct timing *timing = timing_of(schedule, tracee->id, now);
        if (timing->due <= (earliest ? earliest->due : now) && !tracee->is_exiting &&
            tracee->gauge.last.anonymous >= MIN_ANONYMOUS) {
            chosen = tracee;
            earliest = timing;
        }
    }
    g_hash_table_foreach_remove(schedule->timings, is_gone, &now);

    if (!chosen || !snapshotter_is_rested(schedule->snapshotter))
        return;
    uint64_t age = now - earliest->first_seen;
    earliest->due = now + MIN(age, LONG_INTERVAL + age / 4);
    snapshotter_take(schedule->snapshotter, chosen,
                     &(struct snapshot_order){.trigger = SNAPSHOT_INTERIM});
}
