#include "analyzers/core/trend_tracker.h"

#include <math.h>

#include "base/units.h"
#include "session/layers.h"

#define FIRST_TICK_SHIFT 15 /* 33 microseconds */
/* A block is old after 1 << OLD_SHIFT ticks, a twentieth of the time so far. */
#define OLD_SHIFT 3
/* The final clean-up is in the last third of the time, and allocates little of what it releases. */
#define MAX_CLEAN_UP (1.0 / 3)
#define MAX_ALLOCATED_IN_CLEAN_UP 0.05
#define LOADED_AT_START_UP 0.9

/* What holds from a tick on. */
struct point {
    uint64_t bytes : 56, tick : 8;
    double flow; /* so far: a site's evicted bytes, or a ledger's allocated ones */
};

/* It is brought up to date only when it changes. */
struct history {
    struct point *points;
    double flow;
    uint8_t count, shift, ticks;
};

struct track {
    struct history history;
    float replaced;
    /* Its latest change, to see one block take the place of another. */
    float latest_allocated, latest_evicted;
    bool is_excluded, is_start_up;
};

/* An image's ticks count from its first event, and last 1 << shift nanoseconds. */
struct process {
    uint64_t origin;
    unsigned shift; /* 0 until it starts */
    struct history resident;
    uint64_t latest_resident;
    unsigned readings;
    uint64_t clean_up_time; /* of the snapshot before the clean-up; or 0 */
    double *start_up;       /* the tick_values of those sites; or NULL */
};

struct ledger_track {
    struct history history;
    uint64_t bytes;
};

struct trend_tracker {
    GArray *processes, *ledgers, *tracks; /* by image, ledger and site */
    /* Sites come mostly by ledger, so the latest context is kept. */
    struct trend_context context;
    uint32_t context_ledger;
};

static void clear_history(void *history)
{
    g_free(((struct history *)history)->points);
}

static void clear_process(void *pointer)
{
    struct process *process = pointer;
    clear_history(&process->resident);
    g_free(process->start_up);
}

struct trend_tracker *trend_tracker_new(void)
{
    struct trend_tracker *tracker = g_new0(struct trend_tracker, 1);
    tracker->processes = SLOTS_NEW(struct process);
    tracker->ledgers = SLOTS_NEW(struct ledger_track);
    tracker->tracks = SLOTS_NEW(struct track);
    g_array_set_clear_func(tracker->processes, clear_process);
    g_array_set_clear_func(tracker->ledgers, clear_history);
    g_array_set_clear_func(tracker->tracks, clear_history);
    return tracker;
}

void trend_tracker_free(struct trend_tracker *tracker)
{
    g_array_unref(tracker->processes);
    g_array_unref(tracker->ledgers);
    g_array_unref(tracker->tracks);
    g_free(tracker);
}

/* Returns how many ticks have passed, counting the one at the origin. */
static inline unsigned run_clock(struct process *process, uint64_t time)
{
    if (!process->shift) {
        process->origin = time;
        process->shift = FIRST_TICK_SHIFT;
    }
    while ((time - process->origin) >> process->shift >= TREND_MAX_TICKS)
        process->shift++;
    return ((time - process->origin) >> process->shift) + 1;
}

static void double_ticks(struct history *history)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < history->count; i++) {
        struct point point = history->points[i];
        point.tick = (point.tick + 1) / 2;
        kept -= kept && history->points[kept - 1].tick == point.tick;
        history->points[kept++] = point;
    }
    history->count = kept;
    history->ticks = (history->ticks + 1) / 2;
    history->shift++;
}

static void add_point(struct history *history, unsigned shift, unsigned ticks, uint64_t bytes)
{
    history->shift = history->shift ?: shift;
    while (history->shift < shift)
        double_ticks(history);
    if (history->count && history->points[history->count - 1].tick >= history->ticks)
        history->count--;
    struct point point = {bytes, history->ticks, history->flow};
    struct point last = history->count ? history->points[history->count - 1] : (struct point){0};
    if (history->ticks < ticks && (last.bytes != point.bytes || last.flow != point.flow)) {
        /* The room is a power of two, so it is full only at one. */
        if (!(history->count & (history->count - 1)))
            history->points = g_renew(struct point, history->points, MAX(2 * history->count, 1));
        history->points[history->count++] = point;
    }
    history->ticks = ticks;
}

/* `bytes` is what has been held since the latest change. */
static inline void catch_up(struct history *history, const struct process *process, unsigned ticks,
                            uint64_t bytes)
{
    if (history->shift != process->shift || history->ticks != ticks)
        add_point(history, process->shift, ticks, bytes);
}

/* A block that a larger one replaces, as when a buffer is reallocated, was not let go. */
static inline void note_turnover(struct track *track, bool is_allocation, float bytes, uint64_t age,
                                 unsigned shift)
{
    if (is_allocation) {
        if (track->latest_evicted > 0 && bytes > track->latest_evicted) {
            track->history.flow -= track->latest_evicted;
            track->replaced += track->latest_evicted;
        }
        track->latest_allocated = bytes;
        track->latest_evicted = 0;
        return;
    }
    bool is_old = age >> shift >> OLD_SHIFT;
    bool is_replaced = track->latest_allocated > bytes;
    track->latest_allocated = 0;
    track->latest_evicted = 0;
    if (is_old && is_replaced) {
        track->replaced += bytes;
    } else if (is_old) {
        track->latest_evicted = bytes;
        track->history.flow += bytes;
    }
}

/* Returns the ticks, as run_clock() does. */
static inline unsigned note_ledger(struct trend_tracker *tracker, struct process *process,
                                   const struct ledger *ledger, uint64_t time)
{
    struct ledger_track *all = SLOT(tracker->ledgers, struct ledger_track, ledger->id);
    unsigned ticks = run_clock(process, time);
    catch_up(&all->history, process, ticks, all->bytes);
    all->bytes = ledger->usage.live_bytes - ledger->heap_backing_bytes;
    all->history.flow = (double)ledger->usage.allocated_bytes;
    tracker->context_ledger = 0;
    return ticks;
}

void trend_tracker_changed(void *state, G_GNUC_UNUSED const struct replay *replay,
                           const struct change *change)
{
    struct trend_tracker *tracker = state;
    struct process *process = SLOT(tracker->processes, struct process, change->ledger->image);
    struct track *track = SLOT(tracker->tracks, struct track, change->block->site);
    unsigned ticks = note_ledger(tracker, process, change->ledger, change->time);
    catch_up(&track->history, process, ticks, change->site_before.bytes);
    note_turnover(track, change->cause == CHANGE_ALLOCATED, (float)change->bytes,
                  change->time - change->block->time, process->shift);
}

uint64_t trend_tracker_deadline(struct trend_tracker *tracker, const struct replay *replay,
                                const struct ledger *ledger)
{
    const struct process *process = SLOT(tracker->processes, struct process, ledger->image);
    uint64_t ticks = ((replay->time - process->origin) >> process->shift) + 1;
    return process->shift && ticks <= TREND_MAX_TICKS ? process->origin + (ticks << process->shift)
                                                      : 0;
}

void trend_tracker_batch_changed(struct trend_tracker *tracker, const struct replay *replay,
                                 const struct change_batch *batch)
{
    struct process *process = SLOT(tracker->processes, struct process, batch->ledger->image);
    unsigned ticks = note_ledger(tracker, process, batch->ledger, replay->time),
             shift = process->shift;
    struct track *tracks =
        (struct track *)slots_reaching(tracker->tracks, replay->sites->len - 1)->data;
    for (size_t i = 0; i < batch->site_count; i++)
        catch_up(&tracks[batch->sites[i].id].history, process, ticks, batch->sites[i].before.bytes);
    const struct batch_change *end = batch->changes + batch->change_count;
    for (const struct batch_change *change = batch->changes; change < end; change++)
        note_turnover(&tracks[change->site], change->is_allocation, (float)(int64_t)change->bytes,
                      change->age, shift);
}

void trend_tracker_record(void *state, const struct replay *replay, const struct record *record)
{
    struct trend_tracker *tracker = state;
    const struct process_memory_record *memory = &record->process_memory;
    const struct heap_snapshot_record *snapshot = &record->heap_snapshot;
    tracker->context_ledger = 0;
    if (record->kind == RECORD_HEAP_SNAPSHOT && snapshot->trigger == SNAPSHOT_BEFORE_CLEANUP)
        SLOT(tracker->processes, struct process, snapshot->image)->clean_up_time = snapshot->time;
    if (record->kind != RECORD_PROCESS_MEMORY || !memory->rss ||
        record->time > replay_image_end(replay, memory->image))
        return;
    struct process *process = SLOT(tracker->processes, struct process, memory->image);
    uint64_t own = memory->rss - MIN(memory->file, memory->rss) + memory->swap;
    catch_up(&process->resident, process, run_clock(process, record->time),
             process->readings++ ? process->latest_resident : own);
    process->latest_resident = own;
}

static struct process *process_of(struct trend_tracker *tracker, const struct replay *replay,
                                  uint32_t ledger, unsigned *ticks)
{
    uint32_t image = replay_ledger(replay, ledger)->image;
    struct process *process = SLOT(tracker->processes, struct process, image);
    *ticks = run_clock(process, MAX(replay_image_end(replay, image), process->origin));
    return process;
}

/*
 * Adds the history's changes to `bytes`, and to `flow` unless that is NULL; accumulate() then makes
 * values of them. `now` is what it holds. Returns the most that it held.
 */
static double add_changes(struct history *history, const struct process *process, unsigned ticks,
                          uint64_t now, double *bytes, double *flow)
{
    catch_up(history, process, ticks, now);
    struct point before = {0};
    double most = 0;
    for (unsigned i = 0; i <= history->count; i++) {
        struct point point =
            i < history->count ? history->points[i] : (struct point){now, ticks, history->flow};
        bytes[point.tick] += (double)point.bytes - (double)before.bytes;
        if (flow)
            flow[point.tick] += point.flow - before.flow;
        most = fmax(most, (double)point.bytes);
        before = point;
    }
    return most;
}

static void accumulate(double *values, unsigned end)
{
    for (unsigned point = 1; point <= end; point++)
        values[point] += values[point - 1];
}

bool trend_tracker_has_held(struct trend_tracker *tracker, const struct replay *replay,
                            uint32_t site)
{
    return replay_site(replay, site)->live.bytes ||
           SLOT(tracker->tracks, struct track, site)->history.count;
}

void trend_tracker_exclude(struct trend_tracker *tracker, const struct replay *replay, uint32_t id,
                           bool is_start_up)
{
    const struct site *site = replay_site(replay, id);
    struct track *track = SLOT(tracker->tracks, struct track, id);
    track->is_excluded = true;
    track->is_start_up = is_start_up;
    if (!is_start_up || replay_ledger(replay, site->ledger)->layer != LAYER_HEAP)
        return;
    unsigned ticks;
    struct process *process = process_of(tracker, replay, site->ledger, &ticks);
    process->start_up = process->start_up ?: g_malloc0(sizeof(tick_values));
    add_changes(&track->history, process, ticks, site->live.bytes, process->start_up, NULL);
}

static unsigned find_start_up_end(const double *changes, unsigned end)
{
    if (!changes)
        return 0;
    double loaded = 0, most = 0;
    for (unsigned point = 0; point <= end; point++)
        most = fmax(most, loaded += changes[point]);
    unsigned point = 0;
    for (loaded = 0; most > 0 && (loaded += changes[point]) < LOADED_AT_START_UP * most;)
        point++;
    return point;
}

static void find_clean_up(struct trend_context *context, const double *bytes)
{
    unsigned end = context->end;
    double most = 0;
    for (unsigned point = end; point-- > 0 && end - point <= MAX(MAX_CLEAN_UP * end, 1);) {
        /* The tick in which it begins still has some of the work. */
        double allocated = context->allocated[end] - context->allocated[point + 1];
        double fall = bytes[point] - bytes[end];
        if (fall <= 0 || allocated > MAX_ALLOCATED_IN_CLEAN_UP * fall)
            continue;
        context->quiet = point;
        if (fall > 1.01 * most) {
            context->top = point;
            most = fall;
        }
    }
}

static const struct trend_context *context_of(struct trend_tracker *tracker,
                                              const struct replay *replay, uint32_t id)
{
    struct trend_context *context = &tracker->context;
    if (tracker->context_ledger == id)
        return context;
    tracker->context_ledger = id;
    const struct ledger *ledger = replay_ledger(replay, id);
    const struct image *image = catalog_image(&replay->catalog, ledger->image);
    unsigned end;
    struct process *process = process_of(tracker, replay, id, &end);
    uint64_t end_time = MAX(replay_image_end(replay, image->id), process->origin);
    bool is_host = ledger->layer <= LAYER_POOL && g_str_equal(ledger->device, HOST_DEVICE);
    *context = (struct trend_context){
        .end = end,
        .tick_seconds = (double)(UINT64_C(1) << process->shift) / NS_PER_SECOND,
        .seconds = (double)(end_time - process->origin) / NS_PER_SECOND,
        .start_up_end = find_start_up_end(process->start_up, end),
        .quiet = end,
        .top = end,
        .has_resident = is_host && process->readings > 2,
        /* A new block may replace one from before, and a mapping may be of a file. */
        .needs_resident = image->origin == IMAGE_ATTACHED || replay->window.from ||
                          ledger->layer == LAYER_MAPPING,
    };
    add_changes(&process->resident, process, end, process->latest_resident, context->resident,
                NULL);
    accumulate(context->resident, end);

    tick_values bytes = {0};
    struct ledger_track *all = SLOT(tracker->ledgers, struct ledger_track, id);
    add_changes(&all->history, process, end, all->bytes, bytes, context->allocated);
    accumulate(bytes, end);
    accumulate(context->allocated, end);
    if (ledger->closed && image->end_reason != IMAGE_LEFT && image->end_reason != IMAGE_REPLACED)
        find_clean_up(context, bytes);
    /* The wait for that snapshot is memtrace's, and must not look as if the growth had ended. */
    if (process->clean_up_time > process->origin) {
        uint64_t point = ((process->clean_up_time - process->origin) >> process->shift) + 1;
        context->quiet = MIN(context->quiet, point);
        context->top = MIN(context->top, point);
    }
    return context;
}

/* Whether any of the sites held anything during the final clean-up, or at the end. */
static bool holds_late(struct trend_tracker *tracker, const struct replay *replay,
                       uint32_t first_site, const uint32_t *next_sites)
{
    uint32_t ledger = replay_site(replay, first_site)->ledger;
    unsigned quiet = context_of(tracker, replay, ledger)->quiet, end;
    const struct process *process = process_of(tracker, replay, ledger, &end);
    for (uint32_t id = first_site; id; id = next_sites[id]) {
        struct history *history = &SLOT(tracker->tracks, struct track, id)->history;
        if (replay_site(replay, id)->live.bytes)
            return true;
        catch_up(history, process, end, 0);
        for (unsigned i = history->count, until = end; until > quiet && i-- > 0;
             until = history->points[i].tick)
            if (history->points[i].bytes)
                return true;
    }
    return false;
}

bool trend_tracker_may_grow(struct trend_tracker *tracker, const struct replay *replay,
                            uint32_t first_site, const uint32_t *next_sites)
{
    unsigned rises = 0;
    for (uint32_t id = first_site; id && rises < TREND_MIN_RISES; id = next_sites[id]) {
        const struct history *history = &SLOT(tracker->tracks, struct track, id)->history;
        uint64_t before = 0;
        for (unsigned i = 0; i < history->count; before = history->points[i++].bytes)
            rises += history->points[i].bytes > before;
        rises += replay_site(replay, id)->live.bytes > before;
    }
    return rises >= TREND_MIN_RISES && holds_late(tracker, replay, first_site, next_sites);
}

struct judgement trend_tracker_judge(struct trend_tracker *tracker, const struct replay *replay,
                                     uint32_t first_site, const uint32_t *next_sites,
                                     double touched_share)
{
    uint32_t ledger = replay_site(replay, first_site)->ledger;
    uint64_t start_up = 0;
    bool has_held = false;
    for (uint32_t id = first_site; id; id = next_sites[id]) {
        const struct track *track = SLOT(tracker->tracks, struct track, id);
        has_held |= !track->is_excluded && trend_tracker_has_held(tracker, replay, id);
        start_up += track->is_start_up ? replay_site(replay, id)->live.bytes : 0;
    }
    struct judgement without_work = {start_up ? VERDICT_ONE_OFF : VERDICT_RELEASED,
                                     .bytes = start_up};
    if (!has_held || !holds_late(tracker, replay, first_site, next_sites))
        return without_work;

    struct trend trend = {context_of(tracker, replay, ledger), .touched_share = touched_share};
    unsigned end;
    const struct process *process = process_of(tracker, replay, ledger, &end);
    double exact = 0, estimated = 0;
    for (uint32_t id = first_site; id; id = next_sites[id]) {
        const struct site *site = replay_site(replay, id);
        struct track *track = SLOT(tracker->tracks, struct track, id);
        if (track->is_excluded)
            continue;
        double most = add_changes(&track->history, process, end, site->live.bytes, trend.bytes,
                                  trend.evicted);
        *(site->sample_bytes > 0 ? &estimated : &exact) += most;
        trend.replaced += track->replaced;
        trend.blocks += (double)site->live.count;
        trend.allocations += (double)site->allocated.count;
        trend.volume += (double)site->allocated.bytes;
        trend.sample_bytes = fmax(trend.sample_bytes, site->sample_bytes);
    }
    if (estimated < exact / 4)
        trend.sample_bytes = 0;
    accumulate(trend.bytes, end);
    accumulate(trend.evicted, end);
    struct judgement judgement = trend_judge(&trend);
    return judgement.verdict != VERDICT_GROWING && judgement.bytes < start_up ? without_work
                                                                              : judgement;
}
