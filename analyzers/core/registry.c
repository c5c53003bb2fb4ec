#include "analyzers/core/registry.h"

#include "analyzers/core/stack_section.h"
#include "replay/main_ledger.h"
#include "replay/runtime_blocks.h"

/* In the order of the report. Each may read the results of those before it. */
#define ANALYZERS(X)     \
    X(overview)          \
    X(memory_summary)    \
    X(heap_snapshots)    \
    X(resident_kinds)    \
    X(out_of_memory)     \
    X(pool_reserve)      \
    X(driver_memory)     \
    X(timeline)          \
    X(process_memory)    \
    X(memory_limits)     \
    X(residency)         \
    X(untraced)          \
    X(unseen_allocators) \
    X(lines)             \
    X(top_allocators)    \
    X(at_peak)           \
    X(live_at_end)       \
    X(losses)            \
    X(holders)           \
    X(heap_contents)     \
    X(temporary)         \
    X(small_blocks)      \
    X(growth)            \
    X(step_leaks)        \
    X(mark_leaks)        \
    X(pool_fluctuation)  \
    X(inefficient)       \
    X(decomposition)     \
    X(tensors)           \
    X(by_module)         \
    X(watch)             \
    X(watched_writes)    \
    X(marks)             \
    X(snapshots)         \
    X(python_calls)      \
    X(launches)          \
    X(block_accesses)    \
    X(memory_accesses)   \
    X(free_memory)       \
    X(resident)          \
    X(growing_lines)     \
    X(lost_lines)        \
    X(largest_lines)     \
    X(largest_holders)   \
    X(oom_kill)          \
    X(limit_forecast)    \
    X(held_by)           \
    X(tensor_origins)    \
    X(verdict)           \
    X(data_quality)      \
    X(page_processes)    \
    X(page_curves)       \
    X(page_resident)     \
    X(page_limits)       \
    X(page_frames)       \
    X(page_marks)        \
    X(page_mem_accesses) \
    X(page_blocks)       \
    X(page_modules)      \
    X(page_snapshots)    \
    X(page_overview)

#define DECLARE_ANALYZER(name) extern const struct analyzer name##_analyzer;
ANALYZERS(DECLARE_ANALYZER)

#define ANALYZER_ADDRESS(name) &name##_analyzer,
static const struct analyzer *const REGISTRY[] = {ANALYZERS(ANALYZER_ADDRESS)};

struct running {
    const struct analyzer *analyzer;
    void *state;
    bool has_result;
    guint sections_end; /* in `all_sections` */
};

static struct running *running_at(const struct analysis *analysis, guint index)
{
    return &g_array_index(analysis->analyzers, struct running, index);
}

static bool is_wanted(const struct analyzer *analyzer, const struct analysis_options *options)
{
    if (analyzer->for_page)
        return options->page;
    return !analyzer->kind || !options->analyses || (analyzer->kind & options->analyses);
}

static void observe_changes(struct replay *replay, const struct running *running)
{
    replay_observe_layers(replay,
                          (struct observer){.changed = running->analyzer->changed,
                                            .state = running->state,
                                            .batches = running->analyzer->batches,
                                            .takes_levels = running->analyzer->takes_levels},
                          running->analyzer->layers ?: ALL_LAYERS);
}

static void await_mark(void *state, G_GNUC_UNUSED const struct replay *replay,
                       const struct record *record)
{
    struct analysis *analysis = state;
    if (record->kind != RECORD_MARK || analysis->has_marks)
        return;
    analysis->has_marks = true;
    for (guint i = 0; i < analysis->analyzers->len; i++)
        if (running_at(analysis, i)->analyzer->after_marks)
            observe_changes(analysis->replay, running_at(analysis, i));
}

void analysis_register(struct analysis *analysis, const struct analyzer *analyzer)
{
    if (!is_wanted(analyzer, analysis->options))
        return;
    struct running running = {analyzer,
                              .state = analyzer->start ? analyzer->start(analysis) : NULL};
    g_array_append_val(analysis->analyzers, running);
    if (analyzer->record || analyzer->step_ended)
        replay_observe(analysis->replay, (struct observer){.record = analyzer->record,
                                                           .state = running.state,
                                                           .step_ended = analyzer->step_ended});
    if (analyzer->changed && !analyzer->after_marks)
        observe_changes(analysis->replay, &running);
}

struct analysis *analysis_new(struct replay *replay, const struct analysis_options *options)
{
    struct analysis *analysis = g_new(struct analysis, 1);
    *analysis = (struct analysis){
        .replay = replay,
        .options = options,
        .findings = findings_new(),
        .tables = tables_new(),
        .analyzers = SLOTS_NEW(struct running),
        .all_sections = g_ptr_array_new(),
        .kept = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
    };
    return analysis;
}

struct analysis *analysis_start(struct replay *replay, const struct analysis_options *options)
{
    struct analysis *analysis = analysis_new(replay, options);
    for (size_t i = 0; i < G_N_ELEMENTS(REGISTRY); i++)
        analysis_register(analysis, REGISTRY[i]);
    replay_observe(replay, (struct observer){.record = await_mark, .state = analysis});
    return analysis;
}

void analysis_free(struct analysis *analysis)
{
    g_clear_pointer(&analysis->stacks, call_stacks_free);
    g_array_unref(analysis->findings);
    g_ptr_array_unref(analysis->tables);
    g_array_unref(analysis->analyzers);
    g_ptr_array_unref(analysis->all_sections);
    g_ptr_array_unref(analysis->kept);
    g_free(analysis);
}

static uint8_t *judge_sites(const struct replay *replay, const bool *matched)
{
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

static void finish(struct analysis *analysis, struct running *running)
{
    const struct analyzer *analyzer = running->analyzer;
    const char *reason = analyzer->unsupported_reason
                             ? analyzer->unsupported_reason(running->state, analysis->replay)
                             : NULL;
    const char *name = analyzer->kind ? ANALYSIS_NAMES[g_bit_nth_lsf(analyzer->kind, -1)] : NULL;
    guint earlier = analysis->findings->len;
    running->has_result = !reason;
    if (!reason && analyzer->finish)
        analyzer->finish(running->state, analysis);
    else if (reason && (analyzer->kind & analysis->options->analyses))
        analysis_add_remark(analysis, "--analysis %s has no result: %s", name, reason);
    for (guint i = earlier; i < analysis->findings->len; i++)
        FINDING_AT(analysis->findings, i)->analysis = analyzer->name ?: name;
    running->sections_end = analysis->all_sections->len;
}

void analysis_finish(struct analysis *analysis)
{
    const struct analysis_options *options = analysis->options;
    const struct replay *replay = analysis->replay;
    const struct ledger *main_ledger = replay_main_ledger(replay);
    uint64_t threshold = catalog_info_number(&replay->catalog, INFO_THRESHOLD);
    analysis->stacks = call_stacks_new(replay, options->frame_rules);
    analysis->suppressed_stacks = ANALYSIS_KEEP(
        analysis, suppressions_match_stacks(options->suppressions, &replay->catalog), g_free);
    analysis->suppressions =
        ANALYSIS_KEEP(analysis, judge_sites(replay, analysis->suppressed_stacks), g_free);
    analysis->main_layer =
        main_ledger && !ledger_is_idle(main_ledger) ? main_ledger->layer : LAYER_HEAP;
    analysis->is_attached = catalog_info(&replay->catalog, INFO_ATTACHED_PID);
    analysis->is_only_snapshots =
        !g_strcmp0(catalog_info(&replay->catalog, INFO_SNAPSHOTS), "only");
    analysis->threshold = threshold > 1 ? threshold : 0;
    for (guint i = 0; i < analysis->analyzers->len; i++)
        finish(analysis, running_at(analysis, i));
}

void analysis_tabulate(struct analysis *analysis)
{
    findings_rank(analysis->findings);
    analysis->listed_stacks = ANALYSIS_SLOTS(analysis, struct listed_stack);
    for (guint i = 0, next = 0; i < analysis->analyzers->len; i++) {
        const struct running *running = running_at(analysis, i);
        while (next < running->sections_end) {
            struct stack_section *section = analysis->all_sections->pdata[next++];
            stack_section_tabulate(analysis, section);
            g_free(g_array_steal(section->rows, NULL));
        }
        if (running->has_result && running->analyzer->tabulate)
            running->analyzer->tabulate(running->state, analysis);
    }
    findings_tabulate(analysis->findings, &analysis->replay->catalog, analysis->tables);
    g_clear_pointer(&analysis->stacks, call_stacks_free);
}
