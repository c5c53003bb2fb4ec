#include "analyzers/usage/lines.h"

#include "analyzers/usage/at_peak.h"
#include "analyzers/usage/residency.h"
#include "base/address_map.h"

#define ALLOCATOR_LINE UINT32_MAX

static void *start(struct analysis *analysis)
{
    struct lines lines = {
        ANALYSIS_SLOTS(analysis, struct source_line),
        .own_peaks = ANALYSIS_KEEP(
            analysis, peaks_start(analysis->replay, PEAK_OWN, 1U << LAYER_MAPPING), peaks_free)};
    return analysis->lines = ANALYSIS_COPY(analysis, lines);
}

/* Links each site into the list of its line. */
static void gather(struct analysis *analysis, struct lines *lines)
{
    const struct replay *replay = analysis->replay;
    OWNED(address_map) *numbers = address_map_new(sizeof(uint32_t));
    OWNED(address_map) *indexes = address_map_new(sizeof(uint32_t));
    uint32_t count = 0;
    for (uint32_t id = replay->sites->len; --id > 0;) {
        const struct ledger *ledger = replay_ledger(replay, replay_site(replay, id)->ledger);
        bool added, is_allocator = site_serves_allocator(analysis, id);
        uint64_t key = is_allocator ? ALLOCATOR_LINE : call_stacks_line(analysis->stacks, id);
        uint32_t *number = address_map_insert(numbers, key + 1, &added);
        if (added)
            *number = count++;
        uint32_t *index = address_map_insert(indexes, (uint64_t)ledger->id << 32 | *number, &added);
        if (added)
            *index = lines->all->len;
        struct source_line *line = SLOT(lines->all, struct source_line, *index);
        lines->next_sites[id] = line->first_site;
        *line = (struct source_line){ledger, id, .is_allocator = is_allocator};
    }
}

static void sum(struct analysis *analysis, struct source_line *line, bool *is_counted)
{
    const struct replay *replay = analysis->replay;
    struct peaks *peaks =
        line->ledger->layer == LAYER_MAPPING ? analysis->lines->own_peaks : analysis->peaks;
    double most = -1, held = 0, touched = 0;
    FOR_EACH_SITE (id, analysis->lines, line) {
        const struct site *site = replay_site(replay, id);
        struct amount at_peak = at_peak_amount(peaks, replay, id);
        amount_add(&line->allocated, site_allocated_estimate(site));
        amount_add(&line->at_peak, at_peak);
        if (!analysis->suppressions[id])
            amount_add(&line->live, site_live_estimate(site));
        else if (analysis->suppressions[id] == SUPPRESSED_AS_RUNTIME)
            line->runtime_at_peak += at_peak.bytes;
        line->is_estimated |= site_is_estimated(replay, site);

        uint32_t leader = call_stacks_leader(analysis->stacks, id);
        line->stacks += !is_counted[leader];
        is_counted[leader] = true;

        /* What it allocated decides only between sites that held nothing. */
        double weight =
            (double)MAX(at_peak.bytes, site->live.bytes) + 1e-12 * (double)site->allocated.bytes;
        held += weight;
        touched += weight * site_touched_share(analysis, id);
        if (weight > most)
            line->site = id;
        most = MAX(most, weight);
    }
    line->touched_share = held > 0 ? touched / held : 1;
}

static void finish(void *state, struct analysis *analysis)
{
    struct lines *lines = state;
    guint sites = analysis->replay->sites->len;
    lines->next_sites = ANALYSIS_KEEP(analysis, g_new0(uint32_t, sites), g_free);
    gather(analysis, lines);
    g_autofree bool *is_counted = g_new0(bool, sites);
    for (guint i = 0; i < lines->all->len; i++)
        sum(analysis, LINE_AT(lines, i), is_counted);
}

const struct analyzer lines_analyzer = {.start = start, .finish = finish};
