#include "output/summary/summary.h"

#include "analyzers/core/describe.h"
#include "analyzers/usage/lines.h"
#include "output/summary/parts.h"

#define MAX_TOTALS 8

static const char *marked(struct analysis *analysis, const struct total *total, const char *figure)
{
    return analysis_printf(analysis, "%s%s", usage_is_estimated(&total->usage) ? "~" : "", figure);
}

static void put_total(struct screen *screen, struct analysis *analysis, const struct total *total)
{
    const struct usage *usage = &total->usage;
    uint64_t failures = total->figures.failures,
             count = (uint64_t)MIN(usage->allocated_blocks + 0.5, 1e18);
    screen_line(screen, total->layer == analysis->main_layer ? ESSENTIAL : USEFUL,
                "  %-14s %11s %12s %12s %14s%s%s", describe_memory(analysis, total),
                marked(analysis, total, SIZE_TEXT(usage->peak_bytes)),
                marked(analysis, total, SIZE_TEXT(usage->live_bytes)),
                marked(analysis, total, SIZE_TEXT(usage->allocated_bytes)),
                marked(analysis, total, COUNT_TEXT(count)),
                total->layer == LAYER_MAPPING ? "   address space" : "",
                failures ? analysis_printf(analysis, "   %s failed", COUNT_TEXT(failures)) : "");
}

/* Mappings are mostly address space and the heap again, unless a finding is about them. */
static bool bears_on_answer(const struct analysis *analysis, const struct total *total)
{
    for (guint i = 0; i < analysis->findings->len; i++) {
        const struct finding *finding = FINDING_AT(analysis->findings, i);
        if (finding->ledger && finding->ledger->total == total &&
            finding->kind != FINDING_UNTRACED && !(finding->group && finding->group->is_minor))
            return true;
    }
    return total->layer != LAYER_MAPPING || analysis->main_layer == LAYER_MAPPING;
}

/* It explains why the end has more than the findings account for. */
static void put_suppressed(struct screen *screen, const struct analysis *analysis)
{
    uint64_t live = 0, counted = 0;
    for (guint id = 1; id < analysis->replay->ledgers->len; id++) {
        const struct ledger *ledger = replay_ledger(analysis->replay, id);
        if (ledger->layer == LAYER_HEAP) {
            live += ledger->usage.live_bytes;
            counted += analysis->lines->totals[id].live.bytes;
        }
    }
    if (live - MIN(counted, live) > live / 4)
        screen_line(screen, USEFUL,
                    "  %s of the heap at the end is the runtime's own, or suppressed.",
                    SIZE_TEXT(live - counted));
}

static void put_totals(struct screen *screen, struct analysis *analysis)
{
    const GPtrArray *totals = analysis->replay->totals;
    unsigned shown = 0;
    bool exceeds_peak = false, is_estimated = false;
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
        for (guint i = 0; i < totals->len; i++) {
            const struct total *total = totals->pdata[i];
            if (total->layer != layer || !bears_on_answer(analysis, total) || shown++ >= MAX_TOTALS)
                continue;
            if (shown == 1)
                screen_line(screen, ESSENTIAL, "%-16s %11s %12s %12s %14s",
                            analysis->replay->catalog.process_count > 1 ? "All processes"
                                                                        : "In all",
                            "peak", "live at end", "allocated", "allocations");
            put_total(screen, analysis, total);
            exceeds_peak |= total->usage.live_bytes > total->usage.peak_bytes;
            is_estimated |= usage_is_estimated(&total->usage);
        }
    }
    if (shown > MAX_TOTALS)
        screen_line(screen, ESSENTIAL, "  and %u more in report.csv", shown - MAX_TOTALS);
    if (is_estimated)
        screen_line(screen, EXTRA, "  ~ includes blocks under %s, estimated from samples.",
                    SIZE_TEXT(analysis->threshold));
    put_suppressed(screen, analysis);
    if (exceeds_peak)
        screen_line(screen, USEFUL,
                    "  Live at end adds up processes that ended at different times.");
}

void summary_print(FILE *stream, struct analysis *analysis)
{
    const GArray *findings = analysis->findings;
    if (analysis->ranks)
        summarize_ranks(stream, analysis->ranks, findings);
    OWNED(screen) *screen = screen_new();
    screen_line(screen, ESSENTIAL, "%s", describe_session(analysis));
    screen_findings(screen, findings, TOPIC_COMPLETENESS, "");
    screen_gap(screen);
    summarize_findings(screen, analysis);
    screen_findings(screen, findings, TOPIC_VERDICT, "");
    screen_gap(screen);
    put_totals(screen, analysis);
    screen_findings(screen, findings, TOPIC_OVERHEADS, "  ");
    screen_findings(screen, findings, TOPIC_RESIDENT, "  ");
    screen_gap(screen);
    screen_findings(screen, findings, TOPIC_NOTES, "");
    screen_print(screen, stream);
}
