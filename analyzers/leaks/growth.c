/*
 * GROWTH: each stack's live bytes over time, and a verdict on them. The end is not known in
 * advance, so ticks start short and every other one is dropped whenever they run out.
 */
#include "analyzers/leaks/growth.h"

#include "analyzers/core/stack_section.h"
#include "analyzers/core/trend.h"
#include "base/units.h"

#define FIRST_TICK_SHIFT 17 /* 131 microseconds */
#define ESTIMATED_DETAIL 0x100

static const char *const VERDICTS[] = {
    [VERDICT_GROWING] = "growing",
    [VERDICT_LEVELLED_OFF] = "levelled off",
    [VERDICT_ONE_OFF] = "one-off",
};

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
    uint32_t next_alike;     /* chains the sites of one row, at the end */
    uint8_t shift, ticks;
    bool has_just_released; /* its latest change was the release of an old block */
};

struct footprint {
    uint64_t first, last; /* RSS and swap */
};

struct growth {
    GArray *clocks, *tracks, *footprints; /* by ledger, site and image */
};

static void *start(void)
{
    struct growth *growth = g_new(struct growth, 1);
    *growth = (struct growth){SLOTS_NEW(struct clock), SLOTS_NEW(struct track),
                              SLOTS_NEW(struct footprint)};
    return growth;
}

static void stop(void *state)
{
    struct growth *growth = state;
    for (guint site = 0; site < growth->tracks->len; site++)
        g_free(SLOT(growth->tracks, struct track, site)->history);
    g_array_unref(growth->clocks);
    g_array_unref(growth->tracks);
    g_array_unref(growth->footprints);
    g_free(growth);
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

static void changed(void *state, G_GNUC_UNUSED const struct replay *replay,
                    const struct change *change)
{
    struct growth *growth = state;
    struct clock *clock = SLOT(growth->clocks, struct clock, change->ledger->id);
    struct track *track = SLOT(growth->tracks, struct track, change->block->site);
    unsigned ticks = run_clock(clock, change->time);
    if (track->shift != clock->shift || track->ticks != ticks)
        catch_up(track, clock->shift, ticks, change->site_before.bytes);
    bool is_old = (change->time - change->block->time) >> clock->shift;
    if (track->history && (is_old || track->has_just_released))
        note_turnover(track, change, is_old);
}

static void note_record(void *state, G_GNUC_UNUSED const struct replay *replay,
                        const struct record *record)
{
    const struct process_memory_record *memory = &record->process_memory;
    if (record->kind != RECORD_PROCESS_MEMORY || !memory->rss)
        return;
    struct growth *growth = state;
    struct footprint *footprint = SLOT(growth->footprints, struct footprint, memory->image);
    footprint->last = memory->rss + memory->swap;
    footprint->first = footprint->first ?: footprint->last;
}

static void add_to_trend(struct trend *trend, const struct site *site,
                         const struct history *history)
{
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

/* After an attach, blocks that replace older, unseen ones look like growth but add no RSS. */
static bool outruns_rss(struct growth *growth, const struct replay *replay,
                        const struct ledger *ledger, uint64_t bytes)
{
    const struct footprint *footprint = SLOT(growth->footprints, struct footprint, ledger->image);
    uint64_t rise = footprint->last - MIN(footprint->first, footprint->last);
    return catalog_image(&replay->catalog, ledger->image)->origin == IMAGE_ATTACHED &&
           ledger->layer == LAYER_HEAP && footprint->first && bytes > 2 * rise + MIB;
}

static void judge_row(struct growth *growth, struct analysis *analysis, struct ranking *ranking,
                      uint32_t first_site)
{
    const struct replay *replay = analysis->replay;
    const struct ledger *ledger = replay_ledger(replay, replay_site(replay, first_site)->ledger);
    struct clock *clock = SLOT(growth->clocks, struct clock, ledger->id);
    uint64_t end = MAX(replay_image_end(replay, ledger->image), clock->origin);
    struct trend trend = {.ticks = run_clock(clock, end)};
    trend.tick_seconds = (double)(UINT64_C(1) << clock->shift) / NS_PER_SECOND;
    trend.seconds = (double)(end - clock->origin) / NS_PER_SECOND;

    struct stack_row row = {.site = first_site};
    bool runtime_only = true;
    for (uint32_t id = first_site; id; id = SLOT(growth->tracks, struct track, id)->next_alike) {
        const struct site *site = replay_site(replay, id);
        struct track *track = SLOT(growth->tracks, struct track, id);
        catch_up(track, clock->shift, trend.ticks, site->live.bytes);
        add_to_trend(&trend, site, track->history);
        g_clear_pointer(&track->history, g_free);
        amount_add(&row.amount, site_live_estimate(site));
        runtime_only &= !site->live.count || analysis->suppressions[id] == SUPPRESSED_AS_RUNTIME;
    }

    struct judgement judgement = trend_judge(&trend);
    bool growing = judgement.verdict == VERDICT_GROWING;
    bool doubtful = judgement.turns_over || outruns_rss(growth, replay, ledger, row.amount.bytes);
    row.rank = !growing ? GROWTH_NONE : doubtful ? GROWTH_MAYBE_A_CACHE : GROWTH_LIKE_A_LEAK;
    row.rate = (uint64_t)MIN(judgement.bytes_per_second + 0.5, 1e18);
    row.detail = judgement.verdict | (trend.samples ? ESTIMATED_DETAIL : 0);
    if (growing || !runtime_only)
        ranking_offer(ranking, &row);
}

static void put_verdict(G_GNUC_UNUSED const struct analysis *analysis, struct table *table,
                        const struct stack_row *row)
{
    table_put_text(table, VERDICTS[row->detail & ~ESTIMATED_DETAIL]);
    table_put_number(table, row->rate);
    table_put_text(table, row->detail & ESTIMATED_DETAIL ? "yes" : "no");
}

static void finish(void *state, struct analysis *analysis)
{
    static const char *const columns[] = {"VERDICT", "BYTES PER SECOND", "ESTIMATED", NULL};
    struct growth *growth = state;
    const struct replay *replay = analysis->replay;
    g_autofree uint32_t *chains = g_new0(uint32_t, replay->sites->len);
    g_autofree bool *holding = g_new0(bool, replay->sites->len);
    for (uint32_t id = replay->sites->len; --id > 0;) {
        if (analysis->suppressions[id] == SUPPRESSED_BY_USER)
            continue;
        uint32_t leader = call_stacks_leader(analysis->stacks, id);
        SLOT(growth->tracks, struct track, id)->next_alike = chains[leader];
        chains[leader] = id;
        holding[leader] |= replay_site(replay, id)->live.bytes != 0;
    }

    struct ranking *ranking = ranking_new(analysis);
    for (uint32_t leader = 1; leader < replay->sites->len; leader++)
        if (holding[leader])
            judge_row(growth, analysis, ranking, chains[leader]);
    ranking_finish(ranking, &(struct stack_section){"GROWTH", columns, put_verdict});
}

const struct analyzer growth_analyzer = {
    .start = start, .changed = changed, .record = note_record, .finish = finish, .stop = stop};
