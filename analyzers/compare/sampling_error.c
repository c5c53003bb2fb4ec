#include "analyzers/compare/sampling_error.h"

#include <math.h>

#include "base/numbers.h"

/* Chance passes each of these a few times in a million, or less. */
#define STANDARD_ERRORS 5
#define MISSED_SAMPLES 12

static void note_interval(void *intervals, G_GNUC_UNUSED const struct replay *replay,
                          const struct change *change)
{
    const struct block *block = change->block;
    if (block->weight <= block->size)
        return;
    uint64_t *interval = SLOT(intervals, uint64_t, block->site);
    *interval = MAX(*interval, block->weight);
}

GArray *site_intervals_start(struct replay *replay)
{
    GArray *intervals = SLOTS_NEW(uint64_t);
    replay_observe_layers(replay, (struct observer){.changed = note_interval, .state = intervals},
                          1U << LAYER_HEAP);
    return intervals;
}

struct sampled_amount sampled_amount_of(const struct replay *replay, GArray *site_intervals,
                                        uint32_t site, struct amount amount)
{
    return (struct sampled_amount){
        amount, site_is_sampled(replay_site(replay, site)) ? amount.bytes : 0,
        .variance = (double)amount.bytes * (double)*SLOT(site_intervals, uint64_t, site)};
}

void sampled_amount_add(struct sampled_amount *sum, const struct sampled_amount *part)
{
    amount_add(&sum->amount, part->amount);
    sum->small_bytes += part->small_bytes;
    sum->variance += part->variance;
    sum->interval = MAX(sum->interval, part->interval);
}

bool change_is_estimated(const struct sampled_amount *base, const struct sampled_amount *other)
{
    return (base->interval || other->interval) && (base->small_bytes || other->small_bytes);
}

uint64_t change_margin(const struct sampled_amount *base, const struct sampled_amount *other)
{
    const struct sampled_amount *higher = base->amount.bytes > other->amount.bytes ? base : other;
    const struct sampled_amount *lower = higher == base ? other : base;
    /* Samples that the lower side happened not to take add nothing to its variance. */
    double missed = fmin((double)higher->small_bytes, MISSED_SAMPLES * (double)lower->interval);
    return (uint64_t)fmin(fmax(STANDARD_ERRORS * sqrt(base->variance + other->variance), missed),
                          1e18);
}

bool change_is_significant(const struct sampled_amount *base, const struct sampled_amount *other)
{
    uint64_t distance = magnitude(other->amount.bytes - base->amount.bytes);
    if (change_is_estimated(base, other))
        return distance > change_margin(base, other);
    return distance || base->amount.count != other->amount.count;
}
