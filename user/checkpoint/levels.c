#include "checkpoint/levels.h"

#include <math.h>

#include "base/numbers.h"
#include "replay/checkpoint.h"

#define MAX_MERGED_TICKS 16
#define NO_PEAK HISTORY_PEAKS

struct site_state {
    struct held_amount at_tick, listed;
    struct level_record written;
};

struct ledger_state {
    GArray *blocks; /* struct listed_allocation; NULL unless the ledger is kept */
    GArray *sites;  /* those that held anything at a moment */
    guint next_block, next_change;
};

struct scheduled {
    const struct moment *moment;
    struct ledger_state *state;
    uint32_t ledger, peak;
};

struct levels {
    const struct replay *replay;
    const struct history *history;
    struct ledger_state *ledgers;
    struct site_state *sites;
    bool *has_held;   /* by site */
    GArray *schedule; /* in the order of positions */
    guint next;
    uint64_t level_count;
};

static bool is_empty(struct held_amount held)
{
    return !held.amount.count && !held.amount.bytes;
}

static GArray *find_holding_sites(const struct levels *levels, const struct ledger_history *ledger)
{
    for (guint i = 0; i < ledger->changes->len; i++) {
        const struct site_change *change = &g_array_index(ledger->changes, struct site_change, i);
        levels->has_held[change->site] |= !is_empty(change->held);
    }
    GArray *sites = SLOTS_NEW(uint32_t);
    for (guint i = 0; i < ledger->sites->len; i++) {
        uint32_t id = g_array_index(ledger->sites, uint32_t, i);
        for (unsigned peak = 0; peak < HISTORY_PEAKS; peak++)
            levels->has_held[id] |= !is_empty(history_at_peak(levels->history, id, peak));
        if (levels->has_held[id])
            g_array_append_val(sites, id);
    }
    return sites;
}

static int compare_scheduled(const void *left, const void *right)
{
    const struct scheduled *a = left, *b = right;
    return COMPARE(a->moment->position, b->moment->position) ?: COMPARE(a->peak, b->peak);
}

static void schedule_ledger(struct levels *levels, uint32_t id, unsigned merged_ticks)
{
    const struct ledger_history *ledger = history_of(levels->history, id);
    const struct moment *moments = (const struct moment *)ledger->moments->data;
    struct ledger_state *state = &levels->ledgers[id];
    uint64_t tick = ledger->tick * merged_ticks;
    for (guint i = 0; i < ledger->moments->len; i++)
        if (i + 1 == ledger->moments->len || moments[i].time / tick != moments[i + 1].time / tick)
            g_array_append_vals(levels->schedule,
                                &(struct scheduled){&moments[i], state, id, NO_PEAK}, 1);
    for (unsigned peak = 0; peak < HISTORY_PEAKS; peak++)
        if (ledger->peaks[peak].position)
            g_array_append_vals(levels->schedule,
                                &(struct scheduled){&ledger->peaks[peak], state, id, peak}, 1);
}

static void begin(struct levels *levels, unsigned merged_ticks)
{
    memset(levels->sites, 0, levels->replay->sites->len * sizeof *levels->sites);
    g_array_set_size(levels->schedule, 0);
    levels->next = levels->level_count = 0;
    for (guint id = 1; id < levels->replay->ledgers->len; id++) {
        levels->ledgers[id].next_block = levels->ledgers[id].next_change = 0;
        if (levels->ledgers[id].blocks)
            schedule_ledger(levels, id, merged_ticks);
    }
    g_array_sort(levels->schedule, compare_scheduled);
}

struct levels *levels_new(const struct replay *replay, const struct history *history,
                          const bool *is_kept, uint64_t max_levels)
{
    struct levels *levels = g_new(struct levels, 1);
    *levels = (struct levels){replay,
                              history,
                              g_new0(struct ledger_state, replay->ledgers->len),
                              g_new0(struct site_state, replay->sites->len),
                              g_new0(bool, replay->sites->len),
                              .schedule = SLOTS_NEW(struct scheduled)};
    for (guint id = 1; id < replay->ledgers->len; id++)
        if (is_kept[replay_ledger(replay, id)->image])
            levels->ledgers[id] =
                (struct ledger_state){checkpoint_list_blocks(replay, replay_ledger(replay, id)),
                                      .sites = find_holding_sites(levels, history_of(history, id))};
    unsigned merged_ticks = 1;
    for (; merged_ticks < MAX_MERGED_TICKS; merged_ticks *= 2) {
        begin(levels, merged_ticks);
        levels_write_until(levels, NULL, UINT64_MAX);
        if (levels->level_count <= max_levels)
            break;
    }
    begin(levels, merged_ticks);
    return levels;
}

void levels_free(struct levels *levels)
{
    for (guint id = 1; id < levels->replay->ledgers->len; id++) {
        g_clear_pointer(&levels->ledgers[id].blocks, g_array_unref);
        g_clear_pointer(&levels->ledgers[id].sites, g_array_unref);
    }
    g_free(levels->ledgers);
    g_free(levels->sites);
    g_free(levels->has_held);
    g_array_unref(levels->schedule);
    g_free(levels);
}

const bool *levels_holding_sites(const struct levels *levels)
{
    return levels->has_held;
}

/* With no output, records are only counted. */
static void put(struct output *output, struct record record)
{
    if (output)
        output_write(output, record);
}

static void write_levels(struct levels *levels, struct output *output, const struct scheduled *now,
                         bool only_falls)
{
    const GArray *sites = now->state->sites;
    for (guint i = 0; i < sites->len; i++) {
        uint32_t id = g_array_index(sites, uint32_t, i);
        struct site_state *state = &levels->sites[id];
        struct held_amount held =
            now->peak == NO_PEAK ? state->at_tick : history_at_peak(levels->history, id, now->peak);
        uint64_t count = excess(held.amount.count, state->listed.amount.count);
        uint64_t bytes = excess(held.amount.bytes, state->listed.amount.bytes);
        if (only_falls ? bytes >= state->written.bytes
                       : bytes == state->written.bytes && count == state->written.count)
            continue;
        const struct site *site = replay_site(levels->replay, id);
        state->written = (struct level_record){
            site->ledger, site->stack, site->flags,
            count,        bytes,       count ? round_bytes(held.blocks - state->listed.blocks) : 0};
        put(output, (struct record){RECORD_LEVEL, now->moment->time, .level = state->written});
        levels->level_count++;
    }
}

static void count_block(struct held_amount *listed, const struct allocation_record *block)
{
    bool is_sampled = block->flags & BLOCK_SAMPLED;
    amount_add(&listed->amount, (struct amount){1, is_sampled ? block->weight : block->size});
    if (is_sampled)
        listed->blocks +=
            block->weight > block->size ? (double)block->weight / (double)MAX(block->size, 1) : 1;
}

static struct totals_record totals_at(const struct levels *levels, const struct scheduled *now)
{
    const struct ledger *ledger = replay_ledger(levels->replay, now->ledger);
    const GArray *moments = history_of(levels->history, now->ledger)->moments;
    struct totals_record totals = now->moment->totals;
    totals.ledger = now->ledger;
    totals.device = "";
    if (ledger->closed && now->moment == &g_array_index(moments, struct moment, moments->len - 1))
        totals.level_deviation = round_bytes(sqrt(fmax(ledger->usage.live_variance, 0)));
    return totals;
}

static void write_moment(struct levels *levels, struct output *output, const struct scheduled *now)
{
    struct ledger_state *ledger = now->state;
    const struct site_change *changes =
        (const struct site_change *)history_of(levels->history, now->ledger)->changes->data;
    for (; ledger->next_change < now->moment->changes_end; ledger->next_change++)
        levels->sites[changes[ledger->next_change].site].at_tick =
            changes[ledger->next_change].held;
    const struct listed_allocation *blocks = (const struct listed_allocation *)ledger->blocks->data;
    guint end = ledger->next_block;
    for (; end < ledger->blocks->len && blocks[end].serial < now->moment->serial; end++)
        count_block(&levels->sites[blocks[end].site].listed, &blocks[end].record);

    uint64_t time = now->moment->time;
    write_levels(levels, output, now, true);
    for (; ledger->next_block < end; ledger->next_block++)
        put(output, (struct record){RECORD_ALLOCATION, time,
                                    .allocation = blocks[ledger->next_block].record});
    write_levels(levels, output, now, false);
    put(output, (struct record){RECORD_TOTALS, time, .totals = totals_at(levels, now)});
}

void levels_write_until(struct levels *levels, struct output *output, uint64_t position)
{
    const struct scheduled *schedule = (const struct scheduled *)levels->schedule->data;
    for (; levels->next < levels->schedule->len &&
           schedule[levels->next].moment->position <= position;
         levels->next++)
        write_moment(levels, output, &schedule[levels->next]);
}
