#include "analyzers/compare/sampling_error.h"

#include <math.h>

#include "base/numbers.h"

/* Chance passes each of these a few times in a million, or less. */
#define STANDARD_ERRORS 5
#define MISSED_SAMPLES 12

struct site_noise {
    uint64_t interval; /* the widest of its samples */
    double allocated_variance, live_variance;
};

static void note_sample(void *sites, G_GNUC_UNUSED const struct replay *replay,
                        const struct change *change)
{
    const struct block *block = change->block;
    if (block->weight <= block->size)
        return;
    struct site_noise *noise = SLOT(sites, struct site_noise, block->site);
    double variance = (double)block->weight * (double)(block->weight - block->size);
    bool allocated = change->cause == CHANGE_ALLOCATED;
    noise->interval = MAX(noise->interval, block->weight);
    noise->allocated_variance += allocated ? variance : 0;
    noise->live_variance += allocated ? variance : -variance;
}

GArray *site_noise_start(struct replay *replay)
{
    GArray *sites = SLOTS_NEW(struct site_noise);
    replay_observe_layers(replay, (struct observer){.changed = note_sample, .state = sites},
                          1U << LAYER_HEAP);
    return sites;
}

void sampled_amounts_of(const struct replay *replay, GArray *site_noise, uint32_t id,
                        struct amount at_peak, struct sampled_amount amounts[STACK_MEASURES])
{
    const struct site *site = replay_site(replay, id);
    const struct site_noise *noise = SLOT(site_noise, struct site_noise, id);
    amounts[STACK_ALLOCATED] = (struct sampled_amount){site_allocated_estimate(site),
                                                       .variance = noise->allocated_variance};
    amounts[STACK_LIVE] = (struct sampled_amount){site_live_estimate(site),
                                                  .variance = fmax(noise->live_variance, 0)};
    /* Which samples were live at the peak is not kept, so this is the lower of two bounds. */
    amounts[STACK_AT_PEAK] = (struct sampled_amount){
        at_peak, .variance = fmin((double)at_peak.bytes * (double)noise->interval,
                                  noise->allocated_variance)};
    for (enum stack_measure measure = 0; site_is_sampled(site) && measure < STACK_MEASURES;
         measure++)
        amounts[measure].small_bytes = amounts[measure].amount.bytes;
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
