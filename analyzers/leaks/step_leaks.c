/*
 * STEP LEAKS: blocks that outlive the following step, and whether they pile up.
 *
 * A leak of small blocks, such as an autograd graph, is spread over dozens of stacks with a sample
 * or two each. Samples are therefore judged together, by source line and by ledger.
 */
#include "analyzers/leaks/step_leaks.h"

#include "analyzers/core/describe.h"
#include "analyzers/core/stack_section.h"
#include "analyzers/leaks/step_survivors.h"
#include "replay/advice.h"
#include "replay/python_package.h"

#define NEARLY_ALL 0.95
#define NO_VERDICT "No verdict on step leaks: "
#define NO_STEPS                                                                               \
    "the session has no steps, which a PyTorch optimizer, memtrace.step() or memtrace_step() " \
    "marks."

/*
 * Caches of small blocks fill in the first steps. A Python script also keeps numbers for its log,
 * and its objects wait in free lists and for the garbage collector.
 */
static const struct least_growth FOR_NATIVE = {1, 16 * KIB}, UNDER_PYTHON = {KIB, 16 * KIB},
                                 FOR_PYTHON_OBJECTS = {KIB, MIB};

enum rank {
    RANK_GROWING,
    RANK_HELD,
    RANK_UNJUDGED,
};

/* The stacks of a ledger that have one FUNCTION and SOURCE, with Python's objects apart. */
struct line {
    bool has_objects;
    struct step_trend samples;
    uint64_t rate, bytes;
    const struct leak *fastest;
};

/* The sites that print as one stack. */
struct leak {
    struct stack_row row; /* its `details` are the survivors that have the first block; or NULL */
    struct line *line;
    struct step_trend exact;
    uint64_t sampled_bytes; /* at the last step's end */
};

struct ledger_leaks {
    struct step_trend samples;
    uint64_t rate;
    const struct line *fastest;
    bool estimated;
};

struct judging {
    struct analysis *analysis;
    GPtrArray *leaks;
    GHashTable *lines;
    struct ledger_leaks *ledgers;
};

static const char *unsupported_reason(G_GNUC_UNUSED void *state, const struct replay *replay)
{
    return steps_finished(replay->steps) ? NULL
                                         : advice_after(NO_STEPS, &replay->catalog, NEED_STEPS);
}

static struct leak *add_leak(struct judging *judging, uint32_t site)
{
    OWNED_STACK printed;
    call_stacks_print(judging->analysis->stacks, site, &printed);
    const struct site *own = replay_site(judging->analysis->replay, site);
    bool has_objects = stack_makes_python_objects(&judging->analysis->replay->catalog, own->stack);
    char *key =
        g_strdup_printf("%u %d %s %s", own->ledger, has_objects, printed.function, printed.source);

    struct leak *leak = g_new0(struct leak, 1);
    leak->row = (struct stack_row){.site = site};
    leak->line = g_hash_table_lookup(judging->lines, key);
    if (leak->line)
        g_free(key);
    else
        g_hash_table_insert(judging->lines, key, leak->line = g_new0(struct line, 1));
    leak->line->has_objects = has_objects;
    g_ptr_array_add(judging->leaks, leak);
    return leak;
}

static void add_samples(struct step_trend *sum, const struct site *site,
                        const struct survivors *survivors)
{
    step_trend_add(sum, &survivors->trend);
    if (survivors->trend.last.bytes)
        sum->sample_bytes = MAX(sum->sample_bytes, site->sample_bytes);
}

static void gather(struct judging *judging, struct step_survivors *all)
{
    const struct replay *replay = judging->analysis->replay;
    g_autofree struct leak **by_leader = g_new0(struct leak *, replay->sites->len);
    for (uint32_t id = 1; id < replay->sites->len; id++) {
        const struct site *site = replay_site(replay, id);
        const struct survivors *survivors = step_survivors_of(all, replay, id);
        if (!survivors || !site_may_leak(judging->analysis, id))
            continue;
        uint32_t leader = call_stacks_leader(judging->analysis->stacks, id);
        struct leak *leak = by_leader[leader] = by_leader[leader] ?: add_leak(judging, id);
        amount_add(&leak->row.amount, survivors->amount);
        const struct survivors *first = leak->row.details;
        if (survivors->first_step && (!first || survivors->first.serial < first->first.serial))
            leak->row.details = survivors;
        if (!site_is_sampled(site)) {
            step_trend_add(&leak->exact, &survivors->trend);
            continue;
        }
        leak->row.is_estimated |= site_is_estimated(replay, site);
        leak->sampled_bytes += survivors->trend.last.bytes;
        add_samples(&leak->line->samples, site, survivors);
        if (!leak->line->has_objects)
            add_samples(&judging->ledgers[site->ledger].samples, site, survivors);
    }
}

/* The stack's share in the growth of its line's samples. */
static uint64_t sampled_rate(const struct leak *leak, const struct ledger_leaks *ledger,
                             bool has_python)
{
    const struct step_trend *samples = &leak->line->samples;
    struct least_growth least = has_python ? UNDER_PYTHON : FOR_NATIVE;
    if (!leak->sampled_bytes)
        return 0;
    if (leak->line->has_objects)
        least = FOR_PYTHON_OBJECTS;
    uint64_t rate = step_trend_sampled_growth(samples, least);
    if (!rate && !leak->line->has_objects && step_trend_sampled_growth(&ledger->samples, least))
        rate = step_trend_share_of_growth(samples);
    double share = (double)leak->sampled_bytes / (double)samples->last.bytes;
    return rate ? MAX((uint64_t)((double)rate * share + 0.5), 1) : 0;
}

static void judge(struct leak *leak, struct ledger_leaks *ledger, bool has_python)
{
    struct stack_row *row = &leak->row;
    uint32_t ends = MAX(leak->exact.ends, leak->line->samples.ends);
    row->rate = step_trend_exact_growth(&leak->exact) + sampled_rate(leak, ledger, has_python);
    row->rank = row->rate ? RANK_GROWING : ends < STEP_TREND_MIN_ENDS ? RANK_UNJUDGED : RANK_HELD;
    row->is_growing = row->rate;
    if (!row->rate)
        return;
    /* A buffer that a larger one replaces in each step grows, though no block survives. */
    if (!leak->row.details)
        row->amount = (struct amount){leak->exact.last.blocks, leak->exact.last.bytes};
    struct line *line = leak->line;
    line->rate += row->rate;
    line->bytes += leak->exact.last.bytes + leak->sampled_bytes;
    if (!line->fastest || row->rate > line->fastest->row.rate)
        line->fastest = leak;
    ledger->rate += row->rate;
    ledger->estimated |= leak->row.is_estimated;
    if (!ledger->fastest || line->rate > ledger->fastest->rate)
        ledger->fastest = line;
}

static void put_further(const struct analysis *analysis, struct table *table,
                        const struct stack_row *row)
{
    static const char *const VERDICTS[] = {
        [RANK_GROWING] = "growing", [RANK_HELD] = "held", [RANK_UNJUDGED] = NOT_APPLICABLE};
    const struct survivors *first = row->details;
    table_put_text(table, VERDICTS[row->rank]);
    table_put_number(table, row->rate);
    table_put_flag(table, row->is_estimated);
    table_put_if_known(table, first, first ? first->first_step : 0);
    table_put_text(table, first && first->first.operator_name
                              ? catalog_text(&analysis->replay->catalog, first->first.operator_name)
                              : NOT_APPLICABLE);
    table_put_hex(table, first, first ? first->first.address : 0);
    table_put_text(table, !first ? NOT_APPLICABLE : first->first_was_freed ? "yes" : "no");
}

static void report_leak(struct analysis *analysis, const struct ledger *ledger,
                        const struct ledger_leaks *leaks)
{
    const struct line *line = leaks->fastest;
    g_autofree char *part = (double)line->rate >= NEARLY_ALL * (double)leaks->rate
                                ? NULL
                                : g_strdup_printf(", %s of it at this line", SIZE_TEXT(line->rate));
    struct finding finding = analysis_finding(
        analysis, FINDING_STEP_LEAK, ledger,
        replay_site(analysis->replay, line->fastest->row.site)->stack, line->bytes);
    finding.is_estimated = leaks->estimated;
    finding.brief = analysis_printf(
        analysis, "%s memory%s grows by %s a step%s. It is allocated at:",
        describe_memory(analysis, ledger->total), describe_process(analysis, ledger->image),
        describe_size(analysis, leaks->rate, leaks->estimated), part ?: "");
    findings_add(analysis->findings, finding, "Step leak: %s", finding.brief);
}

static void report_worst(const struct judging *judging, uint32_t ends)
{
    struct analysis *analysis = judging->analysis;
    const struct replay *replay = analysis->replay;
    const struct ledger *worst = NULL;
    for (uint32_t id = 1; id < replay->ledgers->len; id++)
        if (judging->ledgers[id].rate &&
            leak_outranks(replay_ledger(replay, id), judging->ledgers[id].rate, worst,
                          judging->ledgers[worst ? worst->id : 0].rate))
            worst = replay_ledger(replay, id);
    if (worst)
        report_leak(analysis, worst, &judging->ledgers[worst->id]);
    else if (ends < STEP_TREND_MIN_ENDS)
        findings_add(analysis->findings, (struct finding){FINDING_OTHER, .missing = MISSING_STEPS},
                     NO_VERDICT "that takes %d steps, and the recording has %u.",
                     STEP_TREND_MIN_ENDS + 1, ends + 1);
    else
        findings_add_text(analysis->findings, FINDING_NO_LEAK, TOPIC_ANALYSIS,
                          "No step leak was seen in %u steps.", ends + 1);
}

static void finish(void *state, struct analysis *analysis)
{
    const struct replay *replay = analysis->replay;
    g_autoptr(GPtrArray) leaks = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree struct ledger_leaks *ledgers = g_new0(struct ledger_leaks, replay->ledgers->len);
    struct judging judging = {analysis, leaks, lines, ledgers};
    gather(&judging, state);

    struct stack_section *section = stack_section_add(
        analysis, (struct stack_section){SECTION_STEP_LEAKS,
                                         "STEP LEAKS",
                                         {"VERDICT", "BYTES PER STEP", "ESTIMATED", "STEP",
                                          "OPERATOR", "ADDRESS", "FREED LATER"},
                                         .put_further = put_further});
    for (guint i = 0; i < leaks->len; i++) {
        struct leak *leak = leaks->pdata[i];
        judge(leak, &ledgers[replay_site(replay, leak->row.site)->ledger],
              replay->catalog.has_python);
        if (leak->row.rate || (leak->row.details && !analysis->suppressions[leak->row.site]))
            stack_section_offer(analysis, section, leak->row);
    }
    stack_section_rank(analysis, section);
    report_worst(&judging, step_survivors_most_ends(state));
}

const char *step_leaks_no_verdict(const struct analysis *analysis)
{
    return analysis->sections[SECTION_STEP_LEAKS]
               ? findings_missing(analysis->findings, MISSING_STEPS)
               : advice_after(NO_VERDICT NO_STEPS, &analysis->replay->catalog, NEED_STEPS);
}

const struct analyzer step_leaks_analyzer = {.kind = ANALYSIS_LEAKS,
                                             .after_marks = true,
                                             .start = step_survivors_start,
                                             .changed = step_survivors_changed,
                                             .record = step_survivors_record,
                                             .step_ended = step_survivors_step_ended,
                                             .unsupported_reason = unsupported_reason,
                                             .finish = finish};
