/* AT PEAK: the blocks at or above the threshold, at their own maximum. */
#include "analyzers/usage/at_peak.h"

#include "analyzers/core/stack_section.h"

struct saved {
    uint64_t peak_bytes; /* the ledger's maximum when this was saved, which names that maximum */
    struct amount live;
};

struct peaks {
    enum peak_kind kind;
    GArray *sites, *ledgers;
};

static uint64_t level_of(enum peak_kind kind, const struct ledger *ledger)
{
    if (kind == PEAK_EXACT)
        return ledger->figures.live.bytes;
    return ledger->usage.live_bytes - (kind == PEAK_OWN ? ledger->heap_backing_bytes : 0);
}

static struct amount live_before(const struct change *change)
{
    struct site before = *change->site;
    double samples = (double)change->site_before.count - (double)before.live.count;
    before.estimated_blocks +=
        samples * (double)MAX(change->block->weight, 1) / (double)MAX(change->block->size, 1);
    before.live = change->site_before;
    return site_live_estimate(&before);
}

static void changed(void *state, G_GNUC_UNUSED const struct replay *replay,
                    const struct change *change)
{
    struct peaks *peaks = state;
    if (peaks->kind == PEAK_EXACT && site_is_sampled(change->site))
        return;
    struct saved *saved = SLOT(peaks->sites, struct saved, change->block->site);
    struct peak *peak = SLOT(peaks->ledgers, struct peak, change->ledger->id);
    uint64_t level = level_of(peaks->kind, change->ledger);
    if (level > peak->bytes) {
        *peak = (struct peak){level, change->time};
        *saved = (struct saved){level, site_live_estimate(change->site)};
    } else if (saved->peak_bytes != peak->bytes) {
        *saved = (struct saved){peak->bytes, live_before(change)};
    }
}

static void batch_changed(void *state, G_GNUC_UNUSED const struct replay *replay,
                          const struct change_batch *batch)
{
    struct peaks *peaks = state;
    struct peak *peak = SLOT(peaks->ledgers, struct peak, batch->ledger->id);
    uint64_t top = level_of(peaks->kind, batch->ledger) + batch->above;
    bool is_new = top > peak->bytes;
    if (is_new)
        *peak = (struct peak){top, batch->top_time};
    for (size_t i = 0; i < batch->site_count; i++) {
        const struct batch_site *site = &batch->sites[i];
        struct saved *saved = SLOT(peaks->sites, struct saved, site->id);
        if (saved->peak_bytes != peak->bytes)
            *saved = (struct saved){peak->bytes, is_new ? site->at_top : site->before};
    }
}

static const struct batch_observer BATCHES = {.changed = batch_changed};

struct peaks *peaks_start(struct replay *replay, enum peak_kind kind, unsigned layers)
{
    struct peaks *peaks = g_new(struct peaks, 1);
    *peaks = (struct peaks){kind, SLOTS_NEW(struct saved), SLOTS_NEW(struct peak)};
    replay_observe_layers(
        replay,
        (struct observer){
            .changed = changed, .state = peaks, .batches = &BATCHES, .takes_levels = true},
        layers);
    return peaks;
}

void peaks_free(struct peaks *peaks)
{
    g_array_unref(peaks->sites);
    g_array_unref(peaks->ledgers);
    g_free(peaks);
}

struct peak peak_of(struct peaks *peaks, const struct ledger *ledger)
{
    return *SLOT(peaks->ledgers, struct peak, ledger->id);
}

struct amount at_peak_amount(struct peaks *peaks, const struct replay *replay, uint32_t id)
{
    const struct site *site = replay_site(replay, id);
    const struct saved *saved = SLOT(peaks->sites, struct saved, id);
    uint64_t peak_bytes = peak_of(peaks, replay_ledger(replay, site->ledger)).bytes;
    return saved->peak_bytes == peak_bytes ? saved->live : site_live_estimate(site);
}

static void *start(struct analysis *analysis)
{
    struct replay *replay = analysis->replay;
    analysis->peaks =
        ANALYSIS_KEEP(analysis, peaks_start(replay, PEAK_TOTAL, ALL_LAYERS), peaks_free);
    return ANALYSIS_KEEP(analysis, peaks_start(replay, PEAK_EXACT, 1U << LAYER_HEAP), peaks_free);
}

static void measure(const struct analysis *analysis, void *exact, uint32_t id,
                    struct stack_row *row)
{
    const struct site *site = replay_site(analysis->replay, id);
    bool is_heap = replay_ledger(analysis->replay, site->ledger)->layer == LAYER_HEAP;
    if (!site_is_sampled(site))
        row->amount = at_peak_amount(is_heap ? exact : analysis->peaks, analysis->replay, id);
}

static void finish(void *state, struct analysis *analysis)
{
    stack_section_sum(analysis, (struct stack_section){SECTION_AT_PEAK, .title = "AT PEAK"},
                      measure, state);
}

const struct analyzer at_peak_analyzer = {.start = start, .finish = finish};
