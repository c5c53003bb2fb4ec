#include "analyzers/check/measure.h"

#include <math.h>

#include "analyzers/core/stack_section.h"
#include "analyzers/snapshot/losses.h"
#include "analyzers/usage/process_memory.h"

/* More than any process has, and small enough to be summed. */
#define UNBOUNDED (UINT64_C(1) << 48)

/* What some lines add up to. */
struct part {
    uint64_t bytes;
    uint64_t exact; /* the bytes that need no estimate */
    double variance;
    uint64_t excused;   /* live, but an allocator's or suppressed */
    uint64_t undecided; /* of lines with too few samples for a verdict on their growth */
};

static uint64_t less(uint64_t bytes, uint64_t part)
{
    return bytes - MIN(bytes, part);
}

static uint64_t touched(const struct source_line *line, uint64_t bytes)
{
    return line->ledger->layer == LAYER_MAPPING ? whole_bytes(line->touched_share * (double)bytes)
                                                : bytes;
}

/* Adds bytes of which `sampled` are estimated. No sample stands for more than the widest. */
static uint64_t add_bytes(struct part *part, const struct source_line *line, uint64_t bytes,
                          uint64_t sampled)
{
    part->bytes += bytes;
    part->exact += less(bytes, sampled);
    part->variance += (double)MIN(bytes, sampled) * (double)line->ledger->usage.widest_interval;
    return bytes;
}

static uint64_t add_live(const struct analysis *analysis, const struct source_line *line,
                         struct part *part)
{
    uint64_t all = 0, sampled = 0, own = line->is_allocator ? 0 : line->live.bytes;
    FOR_EACH_SITE (id, analysis->lines, line) {
        uint64_t bytes = replay_site(analysis->replay, id)->live.bytes;
        all += bytes;
        if (site_is_estimated(analysis->replay, replay_site(analysis->replay, id)) &&
            !analysis->suppressions[id])
            sampled += bytes;
    }
    part->excused += less(all, own);
    return add_bytes(part, line, touched(line, own), sampled);
}

static uint64_t add_growth(const struct analysis *analysis, const struct source_line *line,
                           struct part *part)
{
    if (line->is_allocator)
        return 0;
    if (line->growth.verdict == VERDICT_TOO_FEW_SAMPLES)
        part->undecided += touched(line, MAX(line->live.bytes, line->growth.bytes));
    if (line->growth.verdict != VERDICT_GROWING)
        return 0;
    uint64_t sampled = 0;
    FOR_EACH_SITE (id, analysis->lines, line)
        if (site_is_estimated(analysis->replay, replay_site(analysis->replay, id)))
            sampled += replay_site(analysis->replay, id)->allocated.bytes;
    /* The verdict shows that there is some growth, whatever its size. */
    part->exact = MAX(part->exact, 1);
    return add_bytes(part, line, touched(line, line->growth.gain), sampled);
}

static uint64_t bytes_at_peak(const struct measures *measures, const struct source_line *line)
{
    if (line->ledger->layer != LAYER_MAPPING)
        return line->at_peak.bytes;
    uint64_t bytes = 0;
    FOR_EACH_SITE (id, measures->analysis->lines, line)
        bytes += measures->mapping_peaks->sites[id];
    return bytes;
}

static uint64_t add_step_leak(const struct analysis *analysis, const struct source_line *line,
                              const uint64_t *site_rates, struct part *part)
{
    uint64_t rate = 0, samples = 0, sampled = 0, live = 0;
    FOR_EACH_SITE (id, analysis->lines, line) {
        const struct site *site = replay_site(analysis->replay, id);
        rate += site_rates[id];
        live += site->live.bytes;
        samples += site_is_estimated(analysis->replay, site) ? site->live.count : 0;
        sampled += site_is_estimated(analysis->replay, site) ? site->live.bytes : 0;
    }
    if (!rate || line->is_allocator)
        return 0;
    rate = touched(line, rate);
    /* Steps are sampled more finely than the rest, so the error follows from the count. */
    double estimated = samples ? (double)rate * (double)sampled / (double)MAX(live, 1) : 0;
    part->bytes += rate;
    part->exact = MAX(part->exact + less(rate, whole_bytes(estimated)), MIN(rate, 1));
    part->variance += estimated * estimated / (double)MAX(samples, 1);
    return rate;
}

static uint64_t *step_rates_by_site(const struct analysis *analysis)
{
    const struct stack_section *section = analysis->sections[SECTION_STEP_LEAKS];
    uint64_t *rates = g_new0(uint64_t, analysis->replay->sites->len);
    for (guint i = 0; section && i < section->rows->len; i++)
        rates[STACK_ROW(section, i)->site] += STACK_ROW(section, i)->rate;
    return rates;
}

static struct part peak_part(const struct usage *usage, const struct figures *figures)
{
    return (struct part){.bytes = usage->peak_bytes,
                         .exact =
                             usage_is_estimated(usage) ? figures->peak_bytes : usage->peak_bytes,
                         .variance = usage->peak_variance};
}

static struct part exact_part(uint64_t bytes)
{
    return (struct part){.bytes = bytes, .exact = bytes};
}

void measures_take(struct measures *measures, enum limit limit)
{
    struct analysis *analysis = measures->analysis;
    const struct replay *replay = analysis->replay;
    guint lines = analysis->lines->all->len;
    measures->limit = limit;
    measures->ledgers = ANALYSIS_KEEP(analysis, g_new0(struct part, replay->ledgers->len), g_free);
    measures->lines = ANALYSIS_KEEP(analysis, g_new0(uint64_t, lines + 1), g_free);
    measures->untraced =
        ANALYSIS_KEEP(analysis, g_new0(uint64_t, replay->catalog.images->len), g_free);

    g_autofree uint64_t *rates = limit == LIMIT_STEP_LEAK ? step_rates_by_site(analysis) : NULL;
    if (limit == LIMIT_LOST)
        measures->lost = lost_bytes_sum(analysis, measures->lines);
    for (guint i = 0; limit != LIMIT_LOST && i < lines; i++) {
        const struct source_line *line = LINE_AT(analysis->lines, i);
        struct part *part = &measures->ledgers[line->ledger->id];
        measures->lines[i] = rates                 ? add_step_leak(analysis, line, rates, part)
                             : limit == LIMIT_PEAK ? bytes_at_peak(measures, line)
                             : limit == LIMIT_LIVE ? add_live(analysis, line, part)
                                                   : add_growth(analysis, line, part);
    }
    for (guint id = 1; id < replay->ledgers->len; id++) {
        const struct ledger *ledger = replay_ledger(replay, id);
        struct part *part = &measures->ledgers[id];
        if (limit == LIMIT_PEAK)
            *part = ledger->layer == LAYER_MAPPING
                        ? exact_part(measures->mapping_peaks->ledgers[id])
                        : peak_part(&ledger->usage, &ledger->figures);
        else if (limit == LIMIT_LIVE)
            part->variance = fmin(part->variance, ledger->usage.live_variance);
    }
    for (guint i = 0; i < analysis->findings->len; i++) {
        const struct finding *finding = FINDING_AT(analysis->findings, i);
        if (finding->kind == FINDING_UNTRACED && finding->missing != MISSING_START &&
            (!finding->ledger || finding->ledger->layer < LAYER_POOL))
            measures->untraced[finding->ledger ? finding->ledger->image : 0] += finding->bytes;
    }
}

static struct measure conclude(const struct measures *measures, struct part part,
                               const struct usage *usage)
{
    /* A rate or a gain is that of lines with a verdict, so nothing unseen adds to it. */
    bool is_level = measures->limit == LIMIT_PEAK || measures->limit == LIMIT_LIVE;
    uint64_t margin = usage_margin(is_level ? usage : &(struct usage){0}, part.variance);
    if (!usage_is_estimated(usage))
        margin = 0;
    return (struct measure){
        .bytes = part.bytes,
        .least = MIN(part.bytes, MAX(part.exact, less(part.bytes, margin))),
        .more = {[DOUBT_SAMPLING] = margin, [DOUBT_FEW_SAMPLES] = part.undecided}};
}

/* Adds what the image's heap may hold besides the blocks that were recorded. */
static void add_blind_spots(const struct measures *measures, uint32_t image,
                            struct measure *measure)
{
    const struct analysis *analysis = measures->analysis;
    const struct catalog *catalog = &analysis->replay->catalog;
    if (measures->limit == LIMIT_LIVE &&
        catalog_image(catalog, image)->end_reason == IMAGE_REPLACED)
        return;
    measure->more[DOUBT_UNTRACED] += measures->untraced[image];
    /* Blocks that small share their pages with the allocator's headers, so all are resident. */
    const struct process_memory_record *peak = process_peak(analysis->memory, image);
    uint64_t *unsampled = &measure->more[DOUBT_UNSAMPLED];
    if (analysis->threshold && !catalog_info_number(catalog, INFO_SAMPLE_INTERVAL))
        *unsampled = MIN(*unsampled + (peak->rss ? peak->rss + peak->swap : UNBOUNDED), UNBOUNDED);
}

uint64_t measure_unseen(const struct measures *measures, uint32_t image, enum layer layer)
{
    const GArray *findings = measures->analysis->findings;
    uint64_t bytes = 0;
    for (guint i = 0; layer >= LAYER_POOL && i < findings->len; i++) {
        const struct finding *finding = FINDING_AT(findings, i);
        if (finding->kind == FINDING_UNTRACED && finding->ledger &&
            finding->ledger->layer == layer + 1 && (!image || finding->ledger->image == image))
            bytes += finding->bytes;
    }
    return bytes;
}

/* A process that crashed had no chance to clean up. */
static struct part ledger_part(const struct measures *measures, const struct ledger *ledger,
                               uint64_t *crashed)
{
    const struct process *process = PROCESS_AT(measures->processes, ledger->image);
    struct part part = measures->ledgers[ledger->id];
    if (measures->limit != LIMIT_LIVE || !process->has_crashed)
        return part;
    if (process->may_crash)
        return (struct part){.excused = ledger->usage.live_bytes};
    *crashed += part.bytes;
    return part;
}

static struct measure with_crashed(struct measure measure, uint64_t crashed)
{
    measure.crashed = crashed;
    measure.least = less(measure.least, crashed);
    return measure;
}

static const struct ledger *ledger_in(const struct measures *measures, uint32_t image,
                                      const struct total *total)
{
    const struct ledger *ledger = replay_first_ledger(measures->analysis->replay, image);
    while (ledger && ledger->total != total)
        ledger = ledger->next_of_image;
    return ledger;
}

static void add_doubt(struct measure *measure, enum doubt doubt, uint32_t image, uint64_t bytes)
{
    measure->more[doubt] = MIN(measure->more[doubt] + bytes, UNBOUNDED);
    if (bytes && (doubt == DOUBT_UNCERTAIN_LOSS || !measure->more[DOUBT_UNCERTAIN_LOSS]))
        measure->doubted_image = image;
}

static void add_lost(const struct measures *measures, uint32_t image, enum layer layer,
                     const struct total *total, struct measure *measure)
{
    const struct analysis *analysis = measures->analysis;
    const struct ledger *ledger = ledger_in(measures, image, total);
    const struct heap_snapshot *snapshot = snapshot_latest(analysis, image);
    if (!ledger && (layer != LAYER_HEAP || !snapshot))
        return;
    struct lost_bytes lost =
        ledger ? measures->lost.ledgers[ledger->id] : measures->lost.images[image];
    bool is_sampled = snapshot && snapshot->head.lacks_blocks && layer == LAYER_HEAP;
    uint64_t margin = 0;
    if (is_sampled && ledger && usage_is_estimated(&ledger->usage))
        margin = usage_margin(&ledger->usage,
                              (double)lost.estimated * (double)ledger->usage.widest_interval);
    if (is_sampled)
        add_blind_spots(measures, image, measure);
    measure->lacks_older |= is_sampled && analysis->is_attached;
    measure->bytes += lost.certain;
    measure->least += MAX(lost.certain - MIN(margin, lost.estimated), lost.certain > 0);
    measure->unrecorded += lost.unrecorded;
    measure->more[DOUBT_SAMPLING] += margin;
    add_doubt(measure, DOUBT_UNCERTAIN_LOSS, image, lost.uncertain);
    if (snapshot && ledger)
        add_doubt(measure, DOUBT_UNFOLLOWED, image, analysis->losses->unfollowed[ledger->id]);

    /* An exec discards what a process holds, and a death test has no end to judge. */
    const struct image *ended = catalog_image(&analysis->replay->catalog, image);
    enum end_reason end = ended->end_reason;
    bool is_excused = end == IMAGE_REPLACED ||
                      (end == IMAGE_KILLED && PROCESS_AT(measures->processes, image)->may_crash);
    /* A forked child that ends with no block of its own gets no snapshot, and needs none. */
    is_excused |= ended->origin == IMAGE_FORKED && end == IMAGE_EXITED && !snapshot &&
                  (!ledger || !(ledger->usage.live_bytes || usage_is_estimated(&ledger->usage)));
    if (!is_excused && (!snapshot || !snapshot_is_final(analysis, image) ||
                        snapshot->head.certainty == LOSS_NOT_JUDGED ||
                        (is_sampled && analysis->is_only_snapshots)))
        add_doubt(measure, DOUBT_NO_SNAPSHOT, image, UNBOUNDED);
}

struct measure measure_image(const struct measures *measures, uint32_t image, enum layer layer,
                             const struct total *total)
{
    const struct ledger *ledger = ledger_in(measures, image, total);
    uint64_t crashed = 0;
    struct measure measure = {0};
    if (measures->limit == LIMIT_LOST) {
        add_lost(measures, image, layer, total, &measure);
        return measure;
    }
    if (ledger)
        measure = conclude(measures, ledger_part(measures, ledger, &crashed), &ledger->usage);
    if (layer == LAYER_HEAP) {
        measure.more[DOUBT_UNTRACED] = measures->untraced[0];
        add_blind_spots(measures, image, &measure);
    } else if (!total) {
        measure.more[DOUBT_UNSEEN_ALLOCATOR] = measure_unseen(measures, image, layer);
    }
    return with_crashed(measure, crashed);
}

static struct part live_part(const struct measures *measures, const struct total *total,
                             uint64_t *crashed)
{
    const struct replay *replay = measures->analysis->replay;
    struct part sum = {0};
    uint64_t largest = 0;
    for (guint id = 1; id < replay->ledgers->len; id++) {
        if (replay_ledger(replay, id)->total != total)
            continue;
        struct part part = ledger_part(measures, replay_ledger(replay, id), crashed);
        sum.bytes += part.bytes;
        sum.exact += part.exact;
        sum.variance += part.variance;
        sum.excused += part.excused;
        largest = MAX(largest, part.bytes);
    }
    /* The total counts shared memory once. */
    sum.bytes = MAX(largest, MIN(sum.bytes, less(total->usage.live_bytes, sum.excused)));
    return sum;
}

struct measure measure_session(const struct measures *measures, enum layer layer,
                               const struct total *total)
{
    uint64_t crashed = 0;
    struct measure measure = {0};
    if (measures->limit == LIMIT_LOST) {
        for (guint image = 1; image < measures->processes->len; image++)
            add_lost(measures, image, layer, total, &measure);
        return measure;
    }
    if (total)
        measure = conclude(measures,
                           measures->limit == LIMIT_LIVE ? live_part(measures, total, &crashed)
                           : layer == LAYER_MAPPING ? exact_part(measures->mapping_peaks->total)
                                                    : peak_part(&total->usage, &total->figures),
                           &total->usage);
    if (layer == LAYER_HEAP) {
        measure.more[DOUBT_UNTRACED] = measures->untraced[0];
        for (guint image = 1; image < measures->processes->len; image++)
            add_blind_spots(measures, image, &measure);
    } else if (!total) {
        measure.more[DOUBT_UNSEEN_ALLOCATOR] = measure_unseen(measures, 0, layer);
    }
    return with_crashed(measure, crashed);
}
