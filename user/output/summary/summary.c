#include "output/summary/summary.h"

#include <inttypes.h>

#include "analyzers/core/describe.h"
#include "analyzers/usage/out_of_memory.h"
#include "analyzers/usage/process_memory.h"
#include "output/summary/parts.h"

#define MAX_TOTALS 8

static void put_failure(struct screen *screen, const struct last_failure *failure)
{
    screen_gap(screen);
    screen_line(screen, ESSENTIAL, "%s", failure->headline);
    for (enum failure_role role = 0; role < ROLE_COUNT && failure->places[role]; role++)
        screen_line(screen, role == ROLE_NEWEST ? USEFUL : ESSENTIAL, "  %10s  %-8s %s",
                    SIZE_TEXT(failure->bytes[role]), FAILURE_ROLE_NAMES[role],
                    failure->places[role]);
}

/* With the brief of each under its text, or in place of it. */
static void put_findings(struct screen *screen, const GArray *findings, enum finding_topic topic,
                         bool with_text)
{
    for (guint i = 0; i < findings->len; i++) {
        const struct finding *finding = FINDING_AT(findings, i);
        if (finding->topic == topic && with_text)
            screen_sentence(screen, ESSENTIAL, "%s", finding->text);
        if (finding->topic == topic && finding->brief)
            screen_line(screen, ESSENTIAL, "  %s", finding->brief);
    }
}

static void put_total(struct screen *screen, struct analysis *analysis, const struct total *total)
{
    const struct figures *figures = &total->figures;
    screen_line(screen, total->layer == analysis->main_layer ? ESSENTIAL : USEFUL,
                "  %-16s %11s %13s %13s %14s%s", describe_memory(analysis, total),
                SIZE_TEXT(figures->peak_bytes), SIZE_TEXT(figures->live.bytes),
                SIZE_TEXT(figures->allocated.bytes), COUNT_TEXT(figures->allocated.count),
                figures->failures
                    ? analysis_printf(analysis, "   %s failed", COUNT_TEXT(figures->failures))
                    : "");
}

static void put_totals(struct screen *screen, struct analysis *analysis)
{
    const GPtrArray *totals = analysis->replay->totals;
    screen_gap(screen);
    screen_line(screen, ESSENTIAL, "%-18s %11s %13s %13s %14s", "How much", "peak", "live at end",
                "allocated", "allocations");
    unsigned shown = 0;
    bool exceeds_peak = false;
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
        for (guint i = 0; i < totals->len; i++) {
            const struct total *total = totals->pdata[i];
            if (total->layer != layer || shown++ >= MAX_TOTALS)
                continue;
            put_total(screen, analysis, total);
            exceeds_peak |= total->figures.live.bytes > total->figures.peak_bytes;
        }
    }
    screen_findings(screen, analysis->findings, TOPIC_TOTALS, "  ");
    if (shown > MAX_TOTALS)
        screen_line(screen, ESSENTIAL, "  and %u more in report.csv", shown - MAX_TOTALS);
    if (exceeds_peak)
        screen_line(screen, USEFUL,
                    "  Live at end passes the peak: it adds up processes that ended at different "
                    "times.");
}

static void put_resident(struct screen *screen, const struct analysis *analysis)
{
    const struct process_memory *memory = analysis->memory;
    screen_findings(screen, analysis->findings, TOPIC_RESIDENT, "  ");
    if (analysis->is_attached && memory->largest && memory->main_growth.bytes < MIN_RSS_GROWTH)
        screen_line(screen, USEFUL, "  RSS grew by less than %s.", SIZE_TEXT(MIN_RSS_GROWTH));
    screen_findings(screen, analysis->findings, TOPIC_PROCESS_TREE, "  ");
}

static void put_stack_quality(struct screen *screen, const struct analysis *analysis)
{
    const struct catalog *catalog = &analysis->replay->catalog;
    const char *depth = catalog_info(catalog, INFO_STACK_DEPTH);
    uint64_t whole = analysis->whole_stacks, deep = analysis->too_deep_stacks / 100;
    screen_findings(screen, analysis->findings, TOPIC_NO_STACKS, "");
    if (!findings_find(analysis->findings, TOPIC_NO_STACKS) && analysis->replay->sites->len > 1)
        screen_line(screen, ESSENTIAL,
                    "%" PRIu64 ".%02" PRIu64 "%% of stacks are whole: they reach their thread's "
                    "first frame.",
                    whole / 100, whole % 100);
    if (deep && catalog->has_python)
        screen_line(screen, ESSENTIAL,
                    "%" PRIu64 "%% end at a depth limit; --call-stack c:N,python:N sets them.",
                    deep);
    else if (deep && depth)
        screen_line(screen, ESSENTIAL,
                    "%" PRIu64 "%% end at the depth limit of %s frames; --call-stack c:N sets it.",
                    deep, depth);
}

void summary_print(FILE *stream, struct analysis *analysis)
{
    const GArray *findings = analysis->findings;
    if (analysis->ranks)
        summarize_ranks(stream, analysis->ranks, findings);
    OWNED(screen) *screen = screen_new();
    screen_line(screen, ESSENTIAL, "%s", describe_session(analysis));
    screen_findings(screen, findings, TOPIC_COMPLETENESS, "");
    if (analysis->failure)
        put_failure(screen, analysis->failure);
    if (findings_find(findings, TOPIC_ANALYSIS))
        screen_gap(screen);
    put_findings(screen, findings, TOPIC_ANALYSIS, true);
    if (analysis->is_attached)
        summarize_growth(screen, analysis);
    put_totals(screen, analysis);
    put_findings(screen, findings, TOPIC_OVERHEADS, false);
    put_resident(screen, analysis);
    summarize_peaks(screen, analysis);
    summarize_left(screen, analysis);
    if (!analysis->is_attached)
        summarize_growth(screen, analysis);
    screen_gap(screen);
    put_stack_quality(screen, analysis);
    screen_findings(screen, findings, TOPIC_NOTES, "");
    screen_print(screen, stream);
}
