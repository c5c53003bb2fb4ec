#include "replay/checkpoint.h"

#include <math.h>

#include "base/address_map.h"
#include "base/numbers.h"
#include "base/range_map.h"
#include "replay/sites.h"

static void add_to_figures(struct figures *figures, struct amount change, uint64_t level)
{
    amount_add(&figures->live, change);
    figures->peak_bytes = MAX(figures->peak_bytes, level + change.bytes);
}

static void tell_observers(struct replay *replay, const struct change *change)
{
    const GArray *observers = replay->change_observers[change->ledger->layer];
    for (guint i = 0; i < observers->len; i++) {
        const struct observer *observer = &g_array_index(observers, struct observer, i);
        if (observer->takes_levels)
            observer->changed(observer->state, replay, change);
    }
}

/* The amount is in two's complement. */
static void change_site(struct replay *replay, uint32_t id, struct amount amount, double blocks)
{
    struct site *site = &g_array_index(replay->sites, struct site, id);
    struct ledger *ledger = replay->ledgers->pdata[site->ledger];
    struct total *total = ledger->total;
    uint64_t bytes = magnitude(amount.bytes);
    /* An observer can tell from this how many blocks each sample stood for. */
    double share = blocks ? fabs((double)(int64_t)amount.count / blocks) : 1;
    struct block block = {round_bytes((double)bytes * share), bytes, replay->time, .site = id};
    struct change change = {bytes == amount.bytes ? CHANGE_ALLOCATED : CHANGE_RELEASED,
                            replay->time,
                            .bytes = bytes,
                            &block,
                            ledger,
                            site,
                            site->live};

    amount_add(&site->live, amount);
    if (site->flags & BLOCK_BACKS_HEAP)
        ledger->heap_backing_bytes += amount.bytes;
    if (site_is_sampled(site)) {
        site->estimated_blocks += blocks;
        ledger->estimated_bytes += amount.bytes;
        total->running_small_bytes += amount.bytes;
    } else {
        add_to_figures(&ledger->figures, amount, ledger->figures.live.bytes);
        add_to_figures(&total->figures, amount, total->running_bytes);
        ledger->level_bytes += amount.bytes;
        total->running_bytes += amount.bytes;
    }
    ledger->usage.live_bytes += amount.bytes;
    ledger->usage.live_blocks += blocks;
    total->usage.live_bytes += amount.bytes;
    total->usage.live_blocks += blocks;
    change.new_peak =
        usage_note_peak(&ledger->usage, ledger->usage.live_bytes, ledger->usage.live_variance);
    tell_observers(replay, &change);
}

static void set_level(struct replay *replay, const struct level_record *level)
{
    const struct ledger *ledger = replay_ledger(replay, level->ledger);
    if (ledger->closed)
        return;
    uint32_t site = site_find(replay, ledger->id, level->stack, site_flags(ledger, level->flags));
    bool added;
    struct level_record *last = address_map_insert(replay->levels, site, &added);
    struct level_record before = added ? (struct level_record){0} : *last;
    *last = *level;
    struct amount change = {level->count - before.count, level->bytes - before.bytes};
    change_site(replay, site, change,
                site_is_sampled(replay_site(replay, site))
                    ? (double)level->blocks - (double)before.blocks
                    : (double)(int64_t)change.count);
}

static void set_sums(struct figures *figures, struct usage *usage, const struct totals_record *sums)
{
    figures->allocated = (struct amount){sums->count, sums->bytes};
    figures->releases = sums->releases;
    figures->failures = sums->failures;
    figures->allocation_time = sums->allocation_time;
    usage->allocated_blocks = (double)sums->usage_blocks;
    usage->allocated_bytes = sums->usage_bytes;
    usage->widest_interval = sums->widest_interval;
    usage->peak_variance = pow((double)sums->peak_deviation, 2);
}

static void set_ledger_totals(struct replay *replay, const struct totals_record *sums)
{
    struct ledger *ledger = replay->ledgers->pdata[sums->ledger];
    if (sums->usage_blocks)
        set_sums(&ledger->figures, &ledger->usage, sums);
    double variance = ledger->closed ? 0 : pow((double)sums->level_deviation, 2);
    ledger->usage.live_variance += variance;
    ledger->total->usage.live_variance += variance;
    ledger->total->running_variance += variance;
}

/* Ledgers have their own moments, so their levels may add up to more than there ever was. */
static void set_totals(struct replay *replay, const struct totals_record *sums)
{
    for (guint i = 0; i < replay->totals->len; i++) {
        struct total *total = replay->totals->pdata[i];
        if (total->layer != sums->layer || !g_str_equal(total->device, sums->device))
            continue;
        total->figures.peak_bytes = sums->peak_bytes;
        total->usage.peak_bytes = sums->usage_peak;
        set_sums(&total->figures, &total->usage, sums);
    }
}

static void set_site_totals(struct replay *replay, const struct site_totals_record *sums)
{
    const struct ledger *ledger = replay_ledger(replay, sums->ledger);
    replay->summed_site =
        site_find(replay, ledger->id, sums->stack, site_flags(ledger, sums->flags));
    struct site *site = &g_array_index(replay->sites, struct site, replay->summed_site);
    site->allocated = (struct amount){sums->count, sums->bytes};
    site->estimated_allocations = (double)sums->blocks;
    site->sample_bytes = (float)sums->sample_bytes;
}

void checkpoint_feed(struct replay *replay, const struct record *record)
{
    if (record->kind == RECORD_LEVEL)
        set_level(replay, &record->level);
    else if (record->kind == RECORD_TOTALS)
        (record->totals.ledger ? set_ledger_totals : set_totals)(replay, &record->totals);
    else if (record->kind == RECORD_SITE_TOTALS)
        set_site_totals(replay, &record->site_totals);
}

static struct allocation_record *list_block(const struct replay *replay, GArray *list,
                                            const struct block *block, uint64_t address)
{
    const struct site *site = replay_site(replay, block->site);
    struct listed_allocation listed = {{site->ledger, block->thread, site->stack, site->flags,
                                        address, block->size,
                                        .weight = site_is_sampled(site) ? block->weight : 0},
                                       block->serial,
                                       block->site};
    g_array_append_val(list, listed);
    return &g_array_index(list, struct listed_allocation, list->len - 1).record;
}

static int compare_listed(const void *left, const void *right)
{
    const struct listed_allocation *a = left, *b = right;
    return COMPARE(a->serial, b->serial) ?: COMPARE(a->record.address, b->record.address);
}

GArray *checkpoint_list_blocks(const struct replay *replay, const struct ledger *ledger)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(struct listed_allocation));
    size_t position = 0;
    uint64_t address;
    for (const struct block *block;
         ledger->blocks && (block = block_table_next(ledger->blocks, &position, &address));)
        list_block(replay, list, block, address);
    for (const struct range *range = ledger->ranges ? range_map_next(ledger->ranges, 0) : NULL;
         range; range = range_map_next(ledger->ranges, range->end)) {
        const struct mapping *mapping = range->value;
        struct allocation_record *piece = list_block(replay, list, &mapping->block, range->start);
        piece->size = range->end - range->start;
        piece->shared_object = mapping->shared_object;
        piece->shared_offset = mapping->shared_object ? range->start + mapping->shared_bias : 0;
    }
    g_array_sort(list, compare_listed);
    return list;
}

struct totals_record checkpoint_totals(const struct figures *figures, const struct usage *usage)
{
    return (struct totals_record){
        .device = "",
        .count = figures->allocated.count,
        .bytes = figures->allocated.bytes,
        .releases = figures->releases,
        .failures = figures->failures,
        .allocation_time = figures->allocation_time,
        .peak_bytes = figures->peak_bytes,
        .usage_blocks = round_bytes(usage->allocated_blocks),
        .usage_bytes = usage->allocated_bytes,
        .usage_peak = usage->peak_bytes,
        .peak_deviation = round_bytes(sqrt(fmax(usage->peak_variance, 0))),
        .widest_interval = usage->widest_interval,
    };
}
