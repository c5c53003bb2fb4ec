#include "top/reading.h"

#include <string.h>

#include "analyzers/core/trend_tracker.h"
#include "base/units.h"

struct meter {
    struct live_replay *live;
    /* These two are guarded by the replay's lock. */
    GArray *rss; /* by image */
    struct trend_tracker *trends;
    /* As of the last reading. */
    uint64_t time;
    GArray *allocated; /* bytes, by site */
    const struct frame_rules *frame_rules;
};

static void note_rss(void *state, G_GNUC_UNUSED const struct replay *replay,
                     const struct record *record)
{
    if (record->kind == RECORD_PROCESS_MEMORY && record->process_memory.rss)
        *SLOT(state, uint64_t, record->process_memory.image) = record->process_memory.rss;
}

struct meter *meter_new(struct live_replay *live, const struct frame_rules *frame_rules)
{
    struct meter *meter = g_new(struct meter, 1);
    *meter = (struct meter){live, SLOTS_NEW(uint64_t), trend_tracker_new(),
                            0,    SLOTS_NEW(uint64_t), frame_rules};
    struct replay *replay = live_replay_lock(live);
    replay_observe(replay, (struct observer){.record = note_rss, .state = meter->rss});
    replay_observe(replay, (struct observer){trend_tracker_changed, trend_tracker_record,
                                             .state = meter->trends});
    live_replay_unlock(live);
    return meter;
}

void meter_free(struct meter *meter)
{
    g_array_unref(meter->rss);
    trend_tracker_free(meter->trends);
    g_array_unref(meter->allocated);
    g_free(meter);
}

static uint64_t per_second(uint64_t bytes, uint64_t time)
{
    return time ? (uint64_t)MIN((double)bytes * NS_PER_SECOND / (double)time, 1e18) : 0;
}

/* Its ledgers close when its interpreter begins to shut down. */
static bool is_running(const struct image *image)
{
    return image->end_time == UINT64_MAX && image->shutdown_time == UINT64_MAX;
}

static bool shows_image(const struct reading *reading, const struct image *image)
{
    return reading->is_last ? image->end_reason != IMAGE_REPLACED : is_running(image);
}

static void read_processes(struct reading *reading, struct meter *meter,
                           const struct catalog *catalog)
{
    reading->is_last = catalog->images->len > 1;
    for (guint id = 1; id < catalog->images->len; id++)
        reading->is_last &= !is_running(catalog_image(catalog, id));
    for (guint id = 1; id < catalog->images->len; id++) {
        const struct image *image = catalog_image(catalog, id);
        if (image->pid == catalog_image(catalog, 1)->pid) {
            reading->program = image->name;
            reading->pid = image->pid;
        }
        if (!shows_image(reading, image))
            continue;
        reading->process_count++;
        reading->is_paused |= image->is_paused;
        reading->rss += *SLOT(meter->rss, uint64_t, id);
    }
}

static void read_stacks(struct reading *reading, struct meter *meter, const struct replay *replay)
{
    g_autofree uint32_t *places = g_new0(uint32_t, replay->sites->len); /* by leader, plus 1 */
    g_autofree uint32_t *leaders = g_new0(uint32_t, replay->sites->len);
    for (uint32_t id = 1; id < replay->sites->len; id++) {
        const struct site *site = replay_site(replay, id);
        const struct ledger *ledger = replay_ledger(replay, site->ledger);
        uint64_t allocated = site->allocated.bytes - *SLOT(meter->allocated, uint64_t, id);
        *SLOT(meter->allocated, uint64_t, id) = site->allocated.bytes;
        if (!shows_image(reading, catalog_image(&replay->catalog, ledger->image)))
            continue;
        /* Asked for every site in turn, the leader is the same in each reading. */
        uint32_t leader = leaders[id] = call_stacks_leader(reading->names, id);
        if (!site->live.count && !allocated)
            continue;

        places[leader] = places[leader] ?: reading->stacks->len + 1;
        struct stack_reading *stack =
            SLOT(reading->stacks, struct stack_reading, places[leader] - 1);
        if (!stack->site)
            *stack = (struct stack_reading){ledger->total,
                                            ledger->id,
                                            leader,
                                            site->stack,
                                            catalog_image(&replay->catalog, ledger->image)->pid,
                                            .layer = ledger->layer,
                                            .backs_heap = true};
        amount_add(&stack->live, site_live_estimate(site));
        stack->rate += per_second(allocated, replay->time - meter->time);
        stack->is_estimated |= site_is_estimated(replay, site);
        stack->backs_heap &= (site->flags & BLOCK_BACKS_HEAP) != 0;
    }
    meter->time = replay->time;

    /* A site that holds nothing now is still part of its stack's history. */
    g_autofree uint32_t *firsts = g_new0(uint32_t, reading->stacks->len + 1);
    g_autofree uint32_t *next_sites = g_new0(uint32_t, replay->sites->len);
    for (uint32_t id = 1; id < replay->sites->len; id++) {
        next_sites[id] = firsts[places[leaders[id]]];
        firsts[places[leaders[id]]] = id;
    }
    for (guint i = 0; i < reading->stacks->len; i++) {
        struct stack_reading *stack = SLOT(reading->stacks, struct stack_reading, i);
        if (stack->live.bytes)
            stack->growth = trend_tracker_judge(meter->trends, replay, firsts[i + 1], next_sites, 1)
                                .bytes_per_second;
    }
}

static void add_ledger_scopes(struct reading *reading, struct meter *meter,
                              const struct replay *replay)
{
    g_autofree struct scope *scopes = g_new0(struct scope, replay->ledgers->len);
    for (guint i = 0; i < reading->stacks->len; i++) {
        const struct stack_reading *stack = SLOT(reading->stacks, struct stack_reading, i);
        scopes[stack->ledger].rate += stack->rate;
        scopes[stack->ledger].rate_is_estimated |= stack->rate && stack->is_estimated;
    }
    for (uint32_t id = 1; id < replay->ledgers->len; id++) {
        const struct ledger *ledger = replay_ledger(replay, id);
        const struct image *image = catalog_image(&replay->catalog, ledger->image);
        struct scope scope = {
            .total = ledger->total,
            .ledger = id,
            .layer = ledger->layer,
            .device = ledger->device,
            .process = image->name,
            .pid = image->pid,
            .live = ledger->usage.live_bytes,
            .small = ledger->estimated_bytes,
            .peak = ledger->usage.peak_bytes,
            .is_estimated = usage_is_estimated(&ledger->usage),
            .rss = *SLOT(meter->rss, uint64_t, image->id),
            .rate = scopes[id].rate,
            .rate_is_estimated = scopes[id].rate_is_estimated,
        };
        if (shows_image(reading, image))
            g_array_append_val(reading->scopes, scope);
    }
}

static void add_total_scope(struct reading *reading, const struct total *total)
{
    struct scope all = {
        .total = total,
        .layer = total->layer,
        .device = total->device,
        .live = reading->is_last ? total->usage.live_bytes
                                 : total->running_bytes + total->running_small_bytes,
        .peak = total->usage.peak_bytes,
        .is_estimated = usage_is_estimated(&total->usage),
    };
    unsigned ledgers = 0;
    for (guint i = 0; i < reading->scopes->len; i++) {
        const struct scope *scope = SLOT(reading->scopes, struct scope, i);
        if (scope->total != total)
            continue;
        ledgers++;
        all.small += scope->small;
        all.rss += scope->rss;
        all.rate += scope->rate;
        all.rate_is_estimated |= scope->rate_is_estimated;
    }
    if (ledgers > 1)
        g_array_append_val(reading->scopes, all);
}

static int compare_scopes(const void *left, const void *right)
{
    const struct scope *a = left, *b = right;
    return (int)a->layer - (int)b->layer ?: strverscmp(a->device, b->device) ?: (int)a->pid - (int)b->pid;
}

struct reading *meter_read(struct meter *meter)
{
    const struct replay *replay = live_replay_lock(meter->live);
    const struct catalog *catalog = &replay->catalog;
    struct reading *reading = g_new(struct reading, 1);
    *reading = (struct reading){
        .time = replay->time,
        .lost_events = catalog->lost_events,
        .program = "",
        .engine = catalog_info(catalog, INFO_ENGINE) ?: "",
        .is_attached = catalog_info(catalog, INFO_ATTACHED_PID),
        .has_gap = replay->missed_releases || catalog_has_gap(catalog),
        .scopes = SLOTS_NEW(struct scope),
        .stacks = SLOTS_NEW(struct stack_reading),
        .live = meter->live,
        .names = call_stacks_new(replay, meter->frame_rules),
    };
    read_processes(reading, meter, catalog);
    read_stacks(reading, meter, replay);
    add_ledger_scopes(reading, meter, replay);
    for (guint i = 0; i < replay->totals->len; i++)
        add_total_scope(reading, replay->totals->pdata[i]);
    live_replay_unlock(meter->live);
    g_array_sort(reading->scopes, compare_scopes);
    return reading;
}

void reading_free(struct reading *reading)
{
    g_array_unref(reading->scopes);
    g_array_unref(reading->stacks);
    call_stacks_free(reading->names);
    g_free(reading);
}

GArray *reading_frames(const struct reading *reading, const struct stack_reading *stack)
{
    GArray *frames = SLOTS_NEW(struct printed_frame);
    live_replay_lock(reading->live);
    call_stacks_list(reading->names, stack->layer, stack->stack, frames);
    live_replay_unlock(reading->live);
    return frames;
}
