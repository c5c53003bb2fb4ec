#include "analyzers/core/trend_tracker.h"

#include "base/units.h"

#define FIRST_TICK_SHIFT 17 /* 131 microseconds */

/* A ledger's ticks count from its first allocation, and last 1 << shift nanoseconds. */
struct clock {
    uint64_t origin;
    unsigned shift; /* 0 until it starts */
};

struct history {
    float bytes[TREND_MAX_TICKS];
    /* Old blocks released since ticks last doubled, and in the period before. */
    float old_blocks[2], old_bytes[2];
    float latest_old_bytes;
};

/* A site is brought up to date only when it changes. */
struct track {
    struct history *history; /* NULL while it has held nothing at any tick */
    uint8_t shift, ticks;
    bool has_just_released; /* its latest change was the release of an old block */
};

struct trend_tracker {
    GArray *clocks, *tracks; /* by ledger and by site */
};

struct trend_tracker *trend_tracker_new(void)
{
    struct trend_tracker *tracker = g_new(struct trend_tracker, 1);
    *tracker = (struct trend_tracker){SLOTS_NEW(struct clock), SLOTS_NEW(struct track)};
    return tracker;
}

void trend_tracker_free(struct trend_tracker *tracker)
{
    for (guint site = 0; site < tracker->tracks->len; site++)
        g_free(SLOT(tracker->tracks, struct track, site)->history);
    g_array_unref(tracker->clocks);
    g_array_unref(tracker->tracks);
    g_free(tracker);
}

/* Returns how many ticks have passed, counting the one at the origin. */
static unsigned run_clock(struct clock *clock, uint64_t time)
{
    if (!clock->shift)
        *clock = (struct clock){time, FIRST_TICK_SHIFT};
    while ((time - clock->origin) >> clock->shift >= TREND_MAX_TICKS)
        clock->shift++;
    return ((time - clock->origin) >> clock->shift) + 1;
}

static void double_ticks(struct track *track)
{
    struct history *history = track->history;
    track->shift++;
    track->ticks = (track->ticks + 1) / 2;
    if (!history)
        return;
    for (size_t tick = 0; tick < track->ticks; tick++)
        history->bytes[tick] = history->bytes[2 * tick];
    history->old_blocks[1] = history->old_blocks[0];
    history->old_bytes[1] = history->old_bytes[0];
    history->old_blocks[0] = history->old_bytes[0] = 0;
    track->has_just_released = false;
}

/* `bytes` is what the site has held since it last changed. */
static void catch_up(struct track *track, unsigned shift, unsigned ticks, uint64_t bytes)
{
    if (!track->shift)
        track->shift = shift;
    while (track->shift < shift)
        double_ticks(track);
    if (track->ticks < ticks && bytes && !track->history)
        track->history = g_new0(struct history, 1);
    for (unsigned tick = track->ticks; track->history && tick < ticks; tick++)
        track->history->bytes[tick] = (float)bytes;
    track->ticks = ticks;
}

static void note_turnover(struct track *track, const struct change *change, bool is_old)
{
    struct history *history = track->history;
    float bytes = (float)change->bytes;
    if (is_old) {
        history->old_blocks[0]++;
        history->old_bytes[0] += history->latest_old_bytes = bytes;
    } else if (change->cause == CHANGE_ALLOCATED && bytes > history->latest_old_bytes) {
        /* A block that a larger one replaces at once, as by realloc, was not let go. */
        history->old_bytes[0] -= history->latest_old_bytes;
    }
    track->has_just_released = is_old;
}

void trend_tracker_changed(void *state, G_GNUC_UNUSED const struct replay *replay,
                           const struct change *change)
{
    struct trend_tracker *tracker = state;
    struct clock *clock = SLOT(tracker->clocks, struct clock, change->ledger->id);
    struct track *track = SLOT(tracker->tracks, struct track, change->block->site);
    unsigned ticks = run_clock(clock, change->time);
    if (track->shift != clock->shift || track->ticks != ticks)
        catch_up(track, clock->shift, ticks, change->site_before.bytes);
    bool is_old = (change->time - change->block->time) >> clock->shift;
    if (track->history && (is_old || track->has_just_released))
        note_turnover(track, change, is_old);
}

void trend_tracker_sum(struct trend_tracker *tracker, const struct replay *replay, uint32_t site_id,
                       struct trend *trend)
{
    const struct site *site = replay_site(replay, site_id);
    struct clock *clock = SLOT(tracker->clocks, struct clock, site->ledger);
    uint32_t image = replay_ledger(replay, site->ledger)->image;
    uint64_t end = MAX(replay_image_end(replay, image), clock->origin);
    trend->ticks = run_clock(clock, end);
    trend->tick_seconds = (double)(UINT64_C(1) << clock->shift) / NS_PER_SECOND;
    trend->seconds = (double)(end - clock->origin) / NS_PER_SECOND;

    struct track *track = SLOT(tracker->tracks, struct track, site_id);
    catch_up(track, clock->shift, trend->ticks, site->live.bytes);
    const struct history *history = track->history;
    for (unsigned tick = 0; history && tick < trend->ticks; tick++)
        trend->bytes[tick] += history->bytes[tick];
    /* Rounded as the ticks are, or a level stack could seem to rise at the end. */
    trend->bytes[trend->ticks] += (float)site->live.bytes;
    trend->blocks += (double)site->live.count;
    trend->samples += site_is_sampled(site) ? (double)site->live.count : 0;
    trend->allocations += (double)site->allocated.count;
    for (int period = 0; history && period < 2; period++) {
        trend->old_blocks += history->old_blocks[period];
        trend->old_bytes += history->old_bytes[period];
    }
}
