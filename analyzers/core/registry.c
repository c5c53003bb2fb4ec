#include "analyzers/core/registry.h"

#include "analyzers/core/analyzer.h"
#include "replay/runtime_blocks.h"

#define ANALYZER_ADDRESS(name) &name##_analyzer,
static const struct analyzer *const REGISTRY[] = {ANALYZERS(ANALYZER_ADDRESS)};

struct analyzers {
    struct replay *replay;
    const struct analysis_options *options;
    bool has_marks;
    void *states[G_N_ELEMENTS(REGISTRY)];
};

static bool is_wanted(const struct analyzer *analyzer, const struct analysis_options *options)
{
    if (analyzer->for_page)
        return options->page;
    return !analyzer->kind || !options->analyses || (analyzer->kind & options->analyses);
}

static void observe_changes(const struct analyzers *analyzers, bool after_marks)
{
    for (size_t i = 0; i < G_N_ELEMENTS(REGISTRY); i++) {
        const struct analyzer *analyzer = REGISTRY[i];
        if (analyzers->states[i] && analyzer->changed && analyzer->after_marks == after_marks)
            replay_observe_layers(
                analyzers->replay,
                (struct proc_poller){.changed = analyzer->changed, .state = analyzers->states[i]},
                analyzer->layers ?: ALL_LAYERS);
    }
}

static void await_mark(void *state, G_GNUC_UNUSED const struct replay *replay,
                       const struct record *record)
{
    struct analyzers *analyzers = state;
    if (record->kind == RECORD_MARK && !analyzers->has_marks) {
        analyzers->has_marks = true;
        observe_changes(analyzers, true);
    }
}

struct analyzers *analyzers_start(struct replay *replay, const struct analysis_options *options)
{
    struct analyzers *analyzers = g_new0(struct analyzers, 1);
    analyzers->replay = replay;
    analyzers->options = options;
    for (size_t i = 0; i < G_N_ELEMENTS(REGISTRY); i++) {
        const struct analyzer *analyzer = REGISTRY[i];
        if (!analyzer->start || !is_wanted(analyzer, options))
            continue;
        void *state = analyzers->states[i] = analyzer->start();
        if (analyzer->configure)
            analyzer->configure(state, options);
        replay_observe(replay,
                       (struct proc_poller){NULL, analyzer->record, state, analyzer->step_ended});
    }
    observe_changes(analyzers, false);
    replay_observe(replay, (struct proc_poller){.record = await_mark, .state = analyzers});
    return analyzers;
}

void analyzers_free(struct analyzers *analyzers)
{
    for (size_t i = 0; i < G_N_ELEMENTS(REGISTRY); i++)
        if (REGISTRY[i]->stop && analyzers->states[i])
            REGISTRY[i]->stop(analyzers->states[i]);
    g_free(analyzers);
}

static uint8_t *judge_sites(const struct replay *replay, const struct suppressions *suppressions)
{
    g_autofree bool *matched = suppressions_match_stacks(suppressions, &replay->catalog);
    uint8_t *verdicts = g_new0(uint8_t, replay->sites->len);
    for (guint id = 1; id < replay->sites->len; id++) {
        const struct site *site = replay_site(replay, id);
        if (matched[site->stack])
            verdicts[id] = SUPPRESSED_BY_USER;
        else if (site->live.count && runtime_owns(&replay->catalog, site))
            verdicts[id] = SUPPRESSED_AS_RUNTIME;
    }
    return verdicts;
}

static void finish(const struct analyzer *analyzer, void *state, struct analysis *analysis)
{
    g_autofree char *unsupported_reason =
        analyzer->unsupported_reason ? analyzer->unsupported_reason(state, analysis->replay) : NULL;
    if (!unsupported_reason)
        analyzer->finish(state, analysis);
    else if (analyzer->kind & analysis->options->analyses)
        analysis_add_remark(analysis, "--analysis %s has no result: %s",
                            ANALYSIS_NAMES[g_bit_nth_lsf(analyzer->kind, -1)], unsupported_reason);
}

GPtrArray *analyzers_finish(struct analyzers *analyzers)
{
    const struct analysis_options *options = analyzers->options;
    const struct replay *replay = analyzers->replay;
    OWNED(call_stacks) *stacks = call_stacks_new(replay, options->skipped_frames);
    g_autofree uint8_t *suppressions = judge_sites(replay, options->suppressions);
    struct analysis analysis = {replay,          stacks,       suppressions,
                                options->cutoff, tables_new(), .options = options};
    for (size_t i = 0; i < G_N_ELEMENTS(REGISTRY); i++)
        if (is_wanted(REGISTRY[i], options))
            finish(REGISTRY[i], analyzers->states[i], &analysis);
    if (analysis.findings)
        g_ptr_array_add(analysis.tables, analysis.findings);
    g_free(analysis.on_page);
    g_free(analysis.nodes);
    return analysis.tables;
}
