/* A verdict on the live bytes over time of each source line, and in GROWTH of each stack. */
#include "analyzers/core/stack_section.h"
#include "analyzers/core/trend_tracker.h"
#include "analyzers/leaks/outliving.h"
#include "analyzers/usage/at_peak.h"
#include "analyzers/usage/lines.h"
#include "analyzers/usage/residency.h"

enum rank {
    RANK_GROWING,
    RANK_GROWING_CACHE,
    RANK_OTHER,
};

static void free_growth(void *tracker)
{
    g_clear_pointer((struct trend_tracker **)tracker, trend_tracker_free);
    g_free(tracker);
}

/* The state points to the tracker, so that the page, which comes later, can use its memory. */
static void *start(struct analysis *analysis)
{
    struct trend_tracker *tracker = trend_tracker_new();
    return ANALYSIS_KEEP(analysis, g_memdup2(&tracker, sizeof(void *)), free_growth);
}

static void changed(void *state, const struct replay *replay, const struct change *change)
{
    trend_tracker_changed(*(void **)state, replay, change);
}

static uint64_t deadline(void *state, const struct replay *replay, const struct ledger *ledger)
{
    return trend_tracker_deadline(*(void **)state, replay, ledger);
}

static void batch_changed(void *state, const struct replay *replay,
                          const struct change_batch *batch)
{
    trend_tracker_batch_changed(*(void **)state, replay, batch);
}

static const struct batch_observer BATCHES = {deadline, batch_changed};

static void note_record(void *state, const struct replay *replay, const struct record *record)
{
    trend_tracker_record(*(void **)state, replay, record);
}

static void exclude_sites(struct trend_tracker *tracker, struct analysis *analysis)
{
    for (uint32_t id = 1; id < analysis->replay->sites->len; id++) {
        bool is_suppressed = analysis->suppressions[id] == SUPPRESSED_BY_USER;
        if (trend_tracker_has_held(tracker, analysis->replay, id) &&
            (is_suppressed || call_stacks_is_loading(analysis->stacks, id)))
            trend_tracker_exclude(tracker, analysis->replay, id, !is_suppressed);
    }
}

static void judge_line(struct trend_tracker *tracker, struct analysis *analysis,
                       struct source_line *line)
{
    const struct replay *replay = analysis->replay;
    struct judgement *growth = &line->growth;
    *growth = trend_tracker_judge(tracker, replay, line->first_site, analysis->lines->next_sites,
                                  line->touched_share);
    /* The last tick may be a little short of the top, which the peak has exactly. */
    if (growth->verdict == VERDICT_GROWING && growth->is_cleaned &&
        line->at_peak.bytes > growth->bytes &&
        line->at_peak.bytes - growth->bytes < growth->bytes / 20) {
        growth->gain += line->at_peak.bytes - growth->bytes;
        growth->bytes = line->at_peak.bytes;
    }
}

static struct judgement judge_sites(struct trend_tracker *tracker, const struct analysis *analysis,
                                    uint32_t first_site, const uint32_t *next_alike)
{
    return trend_tracker_judge(tracker, analysis->replay, first_site, next_alike,
                               site_touched_share(analysis, first_site));
}

/* Only growth affects a row's rank, so the other verdicts wait until the rows are chosen. */
static void judge_stack(struct trend_tracker *tracker, struct analysis *analysis,
                        struct stack_section *section, uint32_t first_site,
                        const uint32_t *next_alike)
{
    const struct replay *replay = analysis->replay;
    struct stack_row row = {.site = first_site};
    uint64_t count_at_peak = 0;
    bool runtime_only = true;
    for (uint32_t id = first_site; id; id = next_alike[id]) {
        const struct site *site = replay_site(replay, id);
        amount_add(&row.amount, site_live_estimate(site));
        count_at_peak += at_peak_amount(analysis->peaks, replay, id).count;
        row.is_estimated |= site_is_estimated(replay, site);
        runtime_only &= !site->live.count || analysis->suppressions[id] == SUPPRESSED_AS_RUNTIME;
    }
    struct judgement judgement = {.verdict = VERDICT_RELEASED};
    if (trend_tracker_may_grow(tracker, replay, first_site, next_alike))
        judgement = judge_sites(tracker, analysis, first_site, next_alike);
    row.is_growing = judgement.verdict == VERDICT_GROWING;
    if (row.is_growing && judgement.is_cleaned)
        row.amount = (struct amount){MAX(count_at_peak, 1), judgement.bytes};
    row.rank = !row.is_growing        ? RANK_OTHER
               : judgement.turns_over ? RANK_GROWING_CACHE
                                      : RANK_GROWING;
    row.rate = judgement.bytes_per_second;
    if (row.is_growing || (row.amount.bytes && !runtime_only))
        stack_section_offer(analysis, section, row);
}

static void put_verdict(G_GNUC_UNUSED const struct analysis *analysis, struct table *table,
                        const struct stack_row *row)
{
    table_put_text(table, VERDICT_NAMES[row->detail]);
    table_put_number(table, row->rate);
    table_put_flag(table, row->is_estimated);
}

static void judge_stacks(struct trend_tracker *tracker, struct analysis *analysis)
{
    const struct replay *replay = analysis->replay;
    g_autofree uint32_t *chains = g_new0(uint32_t, replay->sites->len);
    g_autofree uint32_t *next_alike = g_new0(uint32_t, replay->sites->len);
    for (uint32_t id = replay->sites->len; --id > 0;) {
        if (!site_may_leak(analysis, id) || !trend_tracker_has_held(tracker, replay, id))
            continue;
        uint32_t leader = call_stacks_leader(analysis->stacks, id);
        next_alike[id] = chains[leader];
        chains[leader] = id;
    }

    struct stack_section *section = stack_section_add(
        analysis, (struct stack_section){SECTION_GROWTH,
                                         "GROWTH",
                                         {"VERDICT", "BYTES PER SECOND", "ESTIMATED"},
                                         .put_further = put_verdict});
    for (uint32_t leader = 1; leader < replay->sites->len; leader++)
        if (chains[leader])
            judge_stack(tracker, analysis, section, chains[leader], next_alike);
    stack_section_rank(analysis, section);
    for (guint i = 0; i < section->rows->len; i++) {
        struct stack_row *row = STACK_ROW(section, i);
        row->detail = judge_sites(tracker, analysis, row->site, next_alike).verdict;
    }
}

static void finish(void *state, struct analysis *analysis)
{
    struct trend_tracker **tracker = state;
    exclude_sites(*tracker, analysis);
    for (guint i = 0; i < analysis->lines->all->len; i++)
        judge_line(*tracker, analysis, LINE_AT(analysis->lines, i));
    judge_stacks(*tracker, analysis);
    g_clear_pointer(tracker, trend_tracker_free);
}

const struct analyzer growth_analyzer = {.start = start,
                                         .changed = changed,
                                         .batches = &BATCHES,
                                         .takes_levels = true,
                                         .record = note_record,
                                         .finish = finish};
