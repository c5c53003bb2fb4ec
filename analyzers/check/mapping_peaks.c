#include "analyzers/check/mapping_peaks.h"

#include "analyzers/check/measure.h"
#include "analyzers/usage/residency.h"

struct entry {
    uint32_t ledger;
    uint32_t site; /* 0: the ledger's process ended */
    int64_t bytes;
    uint64_t ceiling; /* all that was mapped then, with shared memory counted once */
};

static void note_change(void *state, G_GNUC_UNUSED const struct replay *replay,
                        const struct change *change)
{
    struct mapping_peaks *peaks = state;
    uint64_t bytes = change->cause == CHANGE_ALLOCATED ? change->bytes : -change->bytes;
    if (change->site->flags & BLOCK_BACKS_HEAP) {
        *SLOT(peaks->heap_bytes, uint64_t, change->ledger->id) += bytes;
        peaks->running_heap_bytes += bytes;
        return;
    }
    struct entry entry = {change->ledger->id, change->block->site, (int64_t)bytes,
                          change->ledger->total->running_bytes - peaks->running_heap_bytes};
    g_array_append_val(peaks->log, entry);
}

static void note_record(void *state, const struct replay *replay, const struct record *record)
{
    struct mapping_peaks *peaks = state;
    if (record->kind != RECORD_IMAGE_END && record->kind != RECORD_SHUTDOWN)
        return;
    uint32_t image =
        record->kind == RECORD_SHUTDOWN ? record->shutdown.image : record->image_end.id;
    for (const struct ledger *ledger = NULL;
         (ledger = next_ledger(replay, image, LAYER_MAPPING, ledger));) {
        uint64_t *heap_bytes = SLOT(peaks->heap_bytes, uint64_t, ledger->id);
        peaks->running_heap_bytes -= *heap_bytes;
        *heap_bytes = 0;
        struct entry entry = {.ledger = ledger->id};
        g_array_append_val(peaks->log, entry);
    }
}

struct mapping_peaks *mapping_peaks_start(struct analysis *analysis)
{
    struct mapping_peaks *peaks = ANALYSIS_KEEP(analysis, g_new0(struct mapping_peaks, 1), g_free);
    peaks->log = ANALYSIS_SLOTS(analysis, struct entry);
    peaks->heap_bytes = ANALYSIS_SLOTS(analysis, uint64_t);
    replay_observe_layers(analysis->replay,
                          (struct observer){note_change, note_record, .state = peaks},
                          1U << LAYER_MAPPING);
    return peaks;
}

static double counted_share(const struct analysis *analysis, uint32_t site)
{
    const struct replay *replay = analysis->replay;
    if (replay_ledger(replay, replay_site(replay, site)->ledger)->layer != LAYER_MAPPING ||
        site_serves_allocator(analysis, site) ||
        analysis->suppressions[site] == SUPPRESSED_AS_RUNTIME)
        return 0;
    return site_touched_share(analysis, site);
}

void mapping_peaks_finish(struct mapping_peaks *peaks, struct analysis *analysis)
{
    guint ledgers = analysis->replay->ledgers->len, sites = analysis->replay->sites->len;
    const struct entry *log = (struct entry *)peaks->log->data;
    peaks->ledgers = ANALYSIS_KEEP(analysis, g_new0(uint64_t, ledgers), g_free);
    peaks->sites = ANALYSIS_KEEP(analysis, g_new0(uint64_t, sites), g_free);
    g_autofree double *shares = g_new0(double, sites);
    for (guint id = 1; id < sites; id++)
        shares[id] = counted_share(analysis, id);

    g_autofree double *levels = g_new0(double, ledgers);
    g_autofree guint *peak_ends = g_new0(guint, ledgers);
    double sum = 0;
    for (guint i = 0; i < peaks->log->len; i++) {
        uint32_t id = log[i].ledger;
        double change = log[i].site ? shares[log[i].site] * (double)log[i].bytes : -levels[id];
        levels[id] += change;
        sum += change;
        if (change <= 0)
            continue;
        peaks->total = MAX(peaks->total, MIN(whole_bytes(sum), log[i].ceiling));
        if (whole_bytes(levels[id]) > peaks->ledgers[id]) {
            peaks->ledgers[id] = whole_bytes(levels[id]);
            peak_ends[id] = i + 1;
        }
    }
    for (guint i = 0; i < peaks->log->len; i++)
        if (i < peak_ends[log[i].ledger])
            peaks->sites[log[i].site] += (uint64_t)log[i].bytes;
    for (guint id = 1; id < sites; id++)
        peaks->sites[id] = whole_bytes(shares[id] * (double)peaks->sites[id]);
}
