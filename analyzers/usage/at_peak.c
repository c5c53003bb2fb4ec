/*
 * AT PEAK: what was live at each ledger's first maximum. Nothing is copied at a new maximum: a
 * site saves what it held then only when it next changes.
 */
#include "analyzers/usage/at_peak.h"

#include "analyzers/core/stack_section.h"

struct saved {
    uint64_t peak_bytes; /* the ledger's maximum when this was saved, which names that maximum */
    struct amount live;
};

static void changed(void *state, G_GNUC_UNUSED const struct replay *replay,
                    const struct change *change)
{
    struct saved *saved = SLOT(state, struct saved, change->block->site);
    uint64_t peak_bytes = change->ledger->figures.peak_bytes;
    if (change->new_peak)
        *saved = (struct saved){peak_bytes, change->site->live};
    else if (saved->peak_bytes != peak_bytes)
        *saved = (struct saved){peak_bytes, change->site_before};
}

GArray *at_peak_start(struct replay *replay)
{
    GArray *peaks = SLOTS_NEW(struct saved);
    replay_observe(replay, (struct observer){.changed = changed, .state = peaks});
    return peaks;
}

static void *start(struct analysis *analysis)
{
    return analysis->peaks =
               ANALYSIS_KEEP(analysis, at_peak_start(analysis->replay), g_array_unref);
}

struct amount at_peak_amount(GArray *peaks, const struct replay *replay, uint32_t id)
{
    const struct site *site = replay_site(replay, id);
    const struct saved *saved = SLOT(peaks, struct saved, id);
    uint64_t peak_bytes = replay_ledger(replay, site->ledger)->figures.peak_bytes;
    return saved->peak_bytes == peak_bytes ? saved->live : site->live;
}

static void measure(const struct analysis *analysis, void *state, uint32_t id,
                    struct stack_row *row)
{
    if (!site_is_sampled(replay_site(analysis->replay, id)))
        row->amount = at_peak_amount(state, analysis->replay, id);
}

static void finish(void *state, struct analysis *analysis)
{
    stack_section_sum(analysis, (struct stack_section){SECTION_AT_PEAK, .title = "AT PEAK"},
                      measure, state);
}

const struct analyzer at_peak_analyzer = {.start = start, .finish = finish};
