/* GROWTH: a verdict on each stack's live bytes over time. */
#include "analyzers/leaks/growth.h"

#include "analyzers/core/stack_section.h"
#include "analyzers/core/trend_tracker.h"

const char *const GROWTH_VERDICTS[] = {
    [VERDICT_GROWING] = "growing",
    [VERDICT_LEVELLED_OFF] = "levelled off",
    [VERDICT_ONE_OFF] = "one-off",
    [VERDICT_TOO_FEW_SAMPLES] = "too few samples",
};

struct footprint {
    uint64_t first, last; /* RSS and swap */
};

struct growth {
    struct trend_tracker *tracker;
    GArray *footprints; /* by image */
};

static void free_growth(void *growth)
{
    g_clear_pointer(&((struct growth *)growth)->tracker, trend_tracker_free);
    g_free(growth);
}

static void *start(struct analysis *analysis)
{
    struct growth growth = {trend_tracker_new(), ANALYSIS_SLOTS(analysis, struct footprint)};
    return ANALYSIS_KEEP(analysis, g_memdup2(&growth, sizeof growth), free_growth);
}

static void changed(void *state, const struct replay *replay, const struct change *change)
{
    trend_tracker_changed(((struct growth *)state)->tracker, replay, change);
}

static void note_record(void *state, G_GNUC_UNUSED const struct replay *replay,
                        const struct record *record)
{
    const struct process_memory_record *memory = &record->process_memory;
    if (record->kind != RECORD_PROCESS_MEMORY || !memory->rss)
        return;
    struct growth *growth = state;
    struct footprint *footprint = SLOT(growth->footprints, struct footprint, memory->image);
    footprint->last = memory->rss + memory->swap;
    footprint->first = footprint->first ?: footprint->last;
}

/* After an attach, blocks that replace older, unseen ones look like growth but add no RSS. */
static bool outruns_rss(struct growth *growth, const struct replay *replay,
                        const struct ledger *ledger, uint64_t bytes)
{
    const struct footprint *footprint = SLOT(growth->footprints, struct footprint, ledger->image);
    uint64_t rise = footprint->last - MIN(footprint->first, footprint->last);
    return catalog_image(&replay->catalog, ledger->image)->origin == IMAGE_ATTACHED &&
           ledger->layer == LAYER_HEAP && footprint->first && bytes > 2 * rise + MIB;
}

static void judge_row(struct growth *growth, struct analysis *analysis,
                      struct stack_section *section, uint32_t first_site,
                      const uint32_t *next_alike)
{
    const struct replay *replay = analysis->replay;
    const struct ledger *ledger = replay_ledger(replay, replay_site(replay, first_site)->ledger);
    struct trend trend = {0};
    struct stack_row row = {.site = first_site};
    bool runtime_only = true;
    for (uint32_t id = first_site; id; id = next_alike[id]) {
        const struct site *site = replay_site(replay, id);
        trend_tracker_sum(growth->tracker, replay, id, &trend);
        amount_add(&row.amount, site_live_estimate(site));
        runtime_only &= !site->live.count || analysis->suppressions[id] == SUPPRESSED_AS_RUNTIME;
    }

    struct judgement judgement = trend_judge(&trend);
    row.is_growing = judgement.verdict == VERDICT_GROWING;
    bool doubtful = judgement.turns_over || outruns_rss(growth, replay, ledger, row.amount.bytes);
    row.rank = !row.is_growing ? GROWTH_NONE : doubtful ? GROWTH_MAYBE_A_CACHE : GROWTH_LIKE_A_LEAK;
    row.rate = judgement.bytes_per_second;
    row.detail = judgement.verdict;
    row.is_estimated = trend.samples > 0;
    if (row.is_growing || !runtime_only)
        stack_section_offer(analysis, section, row);
}

static void put_verdict(G_GNUC_UNUSED const struct analysis *analysis, struct table *table,
                        const struct stack_row *row)
{
    table_put_text(table, GROWTH_VERDICTS[row->detail]);
    table_put_number(table, row->rate);
    table_put_flag(table, row->is_estimated);
}

static void finish(void *state, struct analysis *analysis)
{
    struct growth *growth = state;
    const struct replay *replay = analysis->replay;
    g_autofree uint32_t *chains = g_new0(uint32_t, replay->sites->len);
    g_autofree uint32_t *next_alike = g_new0(uint32_t, replay->sites->len);
    g_autofree bool *holding = g_new0(bool, replay->sites->len);
    for (uint32_t id = replay->sites->len; --id > 0;) {
        if (analysis->suppressions[id] == SUPPRESSED_BY_USER)
            continue;
        uint32_t leader = call_stacks_leader(analysis->stacks, id);
        next_alike[id] = chains[leader];
        chains[leader] = id;
        holding[leader] |= replay_site(replay, id)->live.bytes != 0;
    }

    struct stack_section *section = stack_section_add(
        analysis, (struct stack_section){SECTION_GROWTH,
                                         "GROWTH",
                                         {"VERDICT", "BYTES PER SECOND", "ESTIMATED"},
                                         .put_further = put_verdict});
    for (uint32_t leader = 1; leader < replay->sites->len; leader++)
        if (holding[leader])
            judge_row(growth, analysis, section, chains[leader], next_alike);
    stack_section_rank(analysis, section);
    /* The page, which comes later, can use that memory. */
    g_clear_pointer(&growth->tracker, trend_tracker_free);
}

const struct analyzer growth_analyzer = {
    .start = start, .changed = changed, .record = note_record, .finish = finish};
