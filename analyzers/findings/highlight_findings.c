/* The findings on growth, peaks and what was left, from the highlights. */
#include "analyzers/core/describe.h"
#include "analyzers/findings/highlights.h"
#include "analyzers/leaks/growth.h"
#include "session/layers.h"

#define FEW_SAMPLES 10

static struct finding about(struct analysis *analysis, enum finding_kind kind,
                            enum finding_topic topic, const struct stack_row *row)
{
    struct finding finding =
        analysis_finding(analysis, kind, row->ledger, row->stack, row->amount.bytes);
    finding.topic = topic;
    return finding;
}

static const char *doubt(const struct analysis *analysis)
{
    return replay_is_complete(analysis->replay) ? "" : " That is uncertain, as events are missing.";
}

/* "all of it" or "3.0 MiB of it (60%)". */
static const char *share_of(struct analysis *analysis, const struct stack_row *row, uint64_t whole)
{
    if (row->amount.bytes >= whole)
        return "all of it";
    unsigned percent = (unsigned)MIN(100 * (double)row->amount.bytes / (double)whole, 99);
    return analysis_printf(analysis, "%s of it (%s%u%%)", SIZE_TEXT(row->amount.bytes),
                           percent ? "" : "under ", MAX(percent, 1));
}

/* With what a finding of no leak cannot cover. */
static const char *nothing_found(struct analysis *analysis, const char *verdict)
{
    const struct replay *replay = analysis->replay;
    if (catalog_has_note(&replay->catalog, NOTE_NO_ALLOCATOR))
        return "Unknown: no allocator was found in a process, so its heap was not traced.";
    if (!replay_is_complete(replay))
        return "Nothing in what was recorded, but the session is incomplete.";
    bool sampled = catalog_info_number(&replay->catalog, INFO_SAMPLE_INTERVAL);
    const char *small =
        analysis_printf(analysis, "blocks under %s (%s), ", SIZE_TEXT(analysis->threshold),
                        sampled ? "only sampled" : "not recorded");
    return analysis_printf(
        analysis, "%s Could have been missed: %s%s, and blocks inside the program's own pools.",
        verdict, analysis->threshold ? small : "",
        analysis->is_attached || replay->window.from
            ? "older blocks, leaks too slow for this window"
            : "memory hoarded until just before the end");
}

static void add_growth(struct analysis *analysis, const struct stack_row *row)
{
    bool may_be_cache = row->rank == GROWTH_MAYBE_A_CACHE;
    const char *roughly = row->is_estimated ? "about " : "";
    findings_add(
        analysis->findings,
        about(analysis, may_be_cache ? FINDING_POSSIBLE_LEAK : FINDING_LEAK, TOPIC_GROWTH, row),
        "The %s memory from one call stack%s grows by %s%s a second, and had reached %s%s at the "
        "end. %s%s",
        describe_memory(analysis, row->ledger->total),
        describe_process(analysis, row->ledger->image), roughly, SIZE_TEXT(row->rate), roughly,
        SIZE_TEXT(row->amount.bytes),
        may_be_cache ? "It may be a cache that is filling or replacing older blocks; record for "
                       "longer to tell."
                     : "It was still rising, as a leak would.",
        doubt(analysis));
}

static void add_peak(struct analysis *analysis, const struct stack_row *row)
{
    if (!row)
        return;
    const struct ledger *ledger = row->ledger;
    const char *counting = analysis_printf(analysis, ", counting blocks of %s or more",
                                           SIZE_TEXT(analysis->threshold));
    findings_add(analysis->findings, about(analysis, FINDING_PEAK, TOPIC_STACKS, row),
                 "The %s memory%s peaked at %s%s. One call stack held %s.",
                 describe_memory(analysis, ledger->total),
                 describe_process(analysis, ledger->image), SIZE_TEXT(ledger->figures.peak_bytes),
                 ledger->layer == LAYER_HEAP && analysis->threshold ? counting : "",
                 share_of(analysis, row, ledger->figures.peak_bytes));
}

static void add_left(struct analysis *analysis, const struct stack_row *row)
{
    if (!row)
        return;
    struct amount all = stack_section_total(analysis, SECTION_LIVE_AT_END, row->ledger->layer);
    findings_add(analysis->findings, about(analysis, FINDING_LEFT, TOPIC_STACKS, row),
                 "%s in %s %s%s block%s had not been freed at the end. One call stack allocated "
                 "%s.%s",
                 SIZE_TEXT(all.bytes), COUNT_TEXT(all.count), analysis->is_attached ? "new " : "",
                 layer_name(row->ledger->layer), plural(all.count),
                 share_of(analysis, row, all.bytes), doubt(analysis));
}

const char *highlights_sampling_caveat(const struct highlights *highlights)
{
    return highlights->small_left.rows[0]->detail < FEW_SAMPLES
               ? " (few samples: lower --sample-interval)"
               : "";
}

static void add_estimate(struct analysis *analysis, const struct stack_row *row)
{
    uint64_t bytes = stack_section_total(analysis, SECTION_SMALL_BLOCKS, LAYER_HEAP).bytes;
    findings_add(analysis->findings, about(analysis, FINDING_LEFT, TOPIC_STACKS, row),
                 "An estimated %s in blocks under %s had not been freed at the end%s. One call "
                 "stack allocated %s.",
                 SIZE_TEXT(bytes), SIZE_TEXT(analysis->threshold),
                 highlights_sampling_caveat(analysis->highlights), share_of(analysis, row, bytes));
}

void highlights_add_findings(struct analysis *analysis)
{
    const struct highlights *all = analysis->highlights;
    for (unsigned i = 0; i < all->growing.count; i++)
        add_growth(analysis, all->growing.rows[i]);
    if (all->shows_growth && !all->growing.count)
        findings_add_text(analysis->findings, FINDING_LEFT, TOPIC_GROWTH, "%s",
                          nothing_found(analysis, "Nothing kept growing."));

    if (!analysis->replay->totals->len)
        findings_add_text(analysis->findings, FINDING_PEAK, TOPIC_TOTALS,
                          "No allocation was recorded.");
    add_peak(analysis, all->peak.rows[0]);
    add_peak(analysis, all->mapped_peak.rows[0]);

    add_left(analysis, all->left.rows[0]);
    add_left(analysis, all->device_left.rows[0]);
    if (all->small_left.count && analysis->main_layer < LAYER_POOL)
        add_estimate(analysis, all->small_left.rows[0]);
    if (!all->left.count)
        add_left(analysis, all->other_left.rows[0]);
    if (all->left.count || all->small_left.count || all->device_left.count || analysis->is_attached)
        return;
    if (!all->other_left.count || catalog_has_note(&analysis->replay->catalog, NOTE_NO_ALLOCATOR))
        findings_add_text(analysis->findings, FINDING_LEFT, TOPIC_STACKS, "%s",
                          nothing_found(analysis, "No leak was seen."));
}
