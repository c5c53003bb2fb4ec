#include "windows/window_report.h"

#include <math.h>

#include "analyzers/core/describe.h"
#include "analyzers/snapshot/holding.h"
#include "analyzers/usage/lines.h"
#include "analyzers/usage/small_blocks.h"
#include "session/layers.h"

/* A line needs one part in this many of its ledger's bytes. */
#define MIN_SHARE 100
/* A margin of one part in this many does not show in a printed size. */
#define EXACT_ENOUGH 1000

enum moment {
    AT_PEAK,
    AT_END,
    MOMENT_COUNT,
};

struct estimate {
    uint64_t bytes;
    double variance;
};

struct estimates {
    struct estimate at[MOMENT_COUNT];
};

static uint64_t margin_of(struct estimate estimate)
{
    return (uint64_t)(3 * sqrt(estimate.variance));
}

static void add_site(struct estimate *sum, const struct source_line *line, const struct site *site,
                     uint64_t bytes)
{
    /* As for `check`, reserved address space does not count. */
    sum->bytes += line->ledger->layer == LAYER_MAPPING ? line_touched_bytes(line, bytes) : bytes;
    sum->variance += (double)bytes * site->sample_bytes;
}

static struct estimates measure_line(struct analysis *analysis, const struct source_line *line,
                                     bool skips_imports)
{
    struct estimates sums = {0};
    FOR_EACH_SITE (id, analysis->lines, line) {
        const struct site *site = replay_site(analysis->replay, id);
        uint64_t at_peak = line_site_at_peak(analysis, line, id).bytes;
        if (line->is_allocator || analysis->suppressions[id] || !(at_peak || site->live.bytes) ||
            (skips_imports && call_stacks_is_loading(analysis->stacks, id)))
            continue;
        add_site(&sums.at[AT_PEAK], line, site, at_peak);
        add_site(&sums.at[AT_END], line, site, site->live.bytes);
    }
    return sums;
}

static void add_line_finding(struct analysis *analysis, const struct source_line *line,
                             enum moment moment, struct estimate estimate)
{
    struct finding finding = line_finding(analysis, moment == AT_PEAK ? FINDING_PEAK : FINDING_LEFT,
                                          line, estimate.bytes);
    finding.is_estimated = margin_of(estimate) > estimate.bytes / EXACT_ENOUGH;
    finding.weight = estimate.bytes;
    struct holding holding =
        holding_of_line(analysis, line->ledger, finding.stack, estimate.bytes / 2);
    if (holding.holder)
        finding.held_by = describe_holding(analysis, &holding);
    else if (holding.is_unreachable && holding.snapshot->head.certainty == LOSS_CERTAIN &&
             moment == AT_END)
        finding.held_by = "nothing: it is lost";
    g_autofree char *place = describe_function(&finding.place);
    findings_add(analysis->findings, finding, "%s from %s %s.",
                 ESTIMATE_TEXT(estimate.bytes, finding.is_estimated), place,
                 moment == AT_PEAK ? "was live at the peak" : "is still allocated");
}

static void keep_claims(GArray *findings)
{
    for (guint i = findings->len; i-- > 0;) {
        const struct finding *finding = FINDING_AT(findings, i);
        if (!finding->ledger ||
            (finding->kind != FINDING_FAILURE && finding->kind != FINDING_LOST &&
             finding->kind != FINDING_STEP_LEAK))
            g_array_remove_index(findings, i);
    }
}

#define add_gap(analysis_, ...)         \
    findings_add((analysis_)->findings, \
                 ((struct finding){FINDING_INCOMPLETE, .analysis = "incomplete"}), __VA_ARGS__)

static void add_gaps(struct analysis *analysis)
{
    const struct catalog *catalog = &analysis->replay->catalog;
    if (catalog->lost_events || analysis->replay->missed_releases)
        add_gap(analysis, "Events were lost; raise --buffer-size or --memory-threshold.");
    for (guint i = 0; i < catalog->notes->len; i++)
        if (catalog_note(catalog, i)->kind != NOTE_REMARK)
            add_gap(analysis, "%s", catalog_note(catalog, i)->text);
    if (!(catalog_layers(catalog) & 1U << LAYER_HEAP))
        add_gap(analysis, "The heap is not among the layers that are recorded.");
    else if (small_blocks_are_missing(catalog))
        add_gap(analysis, "Heap blocks under %s are not recorded, as sampling is off.",
                SIZE_TEXT(analysis->threshold));
}

static void tabulate_totals(const struct replay *replay, const struct estimates *totals,
                            GPtrArray *tables)
{
    struct table *table = tables_add(tables, "TOTALS", "LAYER", "DEVICE", "PEAK BYTES",
                                     "PEAK MARGIN", "LIVE BYTES", "LIVE MARGIN", "UNSEEN BYTES");
    for (guint id = 1; id < replay->ledgers->len; id++) {
        const struct ledger *ledger = replay_ledger(replay, id);
        table_put_texts(table, layer_name(ledger->layer), ledger->device);
        for (enum moment moment = 0; moment < MOMENT_COUNT; moment++)
            table_put_numbers(table, totals[id].at[moment].bytes, margin_of(totals[id].at[moment]));
        table_put_number(table, usage_margin(&ledger->usage, 0));
    }
}

void window_report(struct analysis *analysis, bool skips_imports, GPtrArray *tables)
{
    const struct replay *replay = analysis->replay;
    guint count = analysis->lines->all->len;
    g_autofree struct estimates *lines = g_new(struct estimates, count);
    g_autofree struct estimates *totals = g_new0(struct estimates, replay->ledgers->len);
    for (guint i = 0; i < count; i++) {
        const struct source_line *line = LINE_AT(analysis->lines, i);
        lines[i] = measure_line(analysis, line, skips_imports);
        for (enum moment moment = 0; moment < MOMENT_COUNT; moment++) {
            totals[line->ledger->id].at[moment].bytes += lines[i].at[moment].bytes;
            totals[line->ledger->id].at[moment].variance += lines[i].at[moment].variance;
        }
    }

    keep_claims(analysis->findings);
    add_gaps(analysis);
    for (guint i = 0; i < count; i++) {
        const struct source_line *line = LINE_AT(analysis->lines, i);
        for (enum moment moment = 0; moment < MOMENT_COUNT; moment++)
            if (lines[i].at[moment].bytes > totals[line->ledger->id].at[moment].bytes / MIN_SHARE)
                add_line_finding(analysis, line, moment, lines[i].at[moment]);
    }
    findings_rank(analysis->findings);
    findings_tabulate(analysis->findings, &replay->catalog, tables);
    tabulate_totals(replay, totals, tables);
}
