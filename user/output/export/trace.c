/* A trace in Chrome's JSON format, which Perfetto reads. It is written during one replay. */
#include "analyzers/core/registry.h"
#include "output/export/caveats.h"
#include "output/export/export.h"
#include "output/export/trace_parts.h"
#include "output/output_file.h"
#include "replay/late_symbols.h"
#include "replay/load.h"

/* For the leaks that it shows. */
static const struct analysis_options OPTIONS = {.cutoff = 25, .analyses = ANALYSIS_LEAKS};

static const struct trace_part *const PARTS[] = {&trace_counters, &trace_activity};

struct job {
    const struct export_request *request;
    void *states[G_N_ELEMENTS(PARTS)];
    GError *input_error;
};

static void end_image(struct job *job, uint32_t image)
{
    for (size_t i = 0; i < G_N_ELEMENTS(PARTS); i++)
        PARTS[i]->image_ended(job->states[i], image);
}

static void note_record(void *job, G_GNUC_UNUSED const struct replay *replay,
                        const struct record *record)
{
    if (record->kind == RECORD_IMAGE_END)
        end_image(job, record->image_end.id);
}

/* Marks and RSS alone make a trace, unless particular memory was asked for. */
static bool check_choice(const struct choice *choice, const struct replay *replay, GError **error)
{
    bool is_for_any_memory = choice->layers == ALL_LAYERS && !choice->device;
    for (guint id = 1; is_for_any_memory && id < replay->catalog.images->len; id++)
        if (choice_has_image(choice, catalog_image(&replay->catalog, id)))
            return true;
    return choice_main_ledger(choice, replay, error);
}

static bool has_estimates(const struct trace *trace)
{
    for (guint id = 1; id < trace->replay->ledgers->len; id++) {
        const struct ledger *ledger = replay_ledger(trace->replay, id);
        if (usage_is_estimated(&ledger->usage) &&
            choice_has_ledger(trace->choice, trace->replay, ledger))
            return true;
    }
    return false;
}

static bool put_events(struct job *job, struct replay *replay, struct trace *trace)
{
    GArray *held_since = trace_leaks_start(trace);
    trace_begin(trace);
    if (!replay_load_window(replay, job->request->session, &job->request->window,
                            &job->input_error) ||
        !check_choice(trace->choice, replay, &job->input_error))
        return false;
    for (guint id = 1; id < replay->catalog.images->len; id++)
        if (catalog_image(&replay->catalog, id)->end_time == UINT64_MAX)
            end_image(job, id);
    late_symbols_add(&replay->catalog, job->request->symbol_paths);
    analysis_finish(trace->analysis);
    trace_leaks_put(trace, held_since);
    g_autoptr(GPtrArray) caveats =
        caveats_list(replay, trace->choice->layers, has_estimates(trace));
    caveats_log(caveats);
    trace_end(trace, caveats);
    return true;
}

static bool write_trace(const struct draft *draft, void *context, G_GNUC_UNUSED GError **error)
{
    struct job *job = context;
    OWNED(replay) *replay = replay_new(job->request->window.times);
    OWNED(analysis) *analysis = analysis_start(replay, &OPTIONS);
    struct trace trace = {draft->stream, replay, &job->request->choice, .analysis = analysis};
    for (size_t i = 0; i < G_N_ELEMENTS(PARTS); i++) {
        const struct trace_part *part = PARTS[i];
        job->states[i] = part->start(&trace);
        replay_observe(replay,
                       (struct observer){part->changed, part->record, job->states[i],
                                         .step_ended = part->step_ended, .ignores_window = true});
    }
    replay_observe(replay,
                   (struct observer){.record = note_record, .state = job, .ignores_window = true});
    return put_events(job, replay, &trace);
}

bool export_trace(const struct export_request *request, GError **error)
{
    struct job job = {.request = request};
    if (output_file_fill(request->path, write_trace, &job, error))
        return true;
    if (job.input_error) {
        g_clear_error(error);
        g_propagate_error(error, job.input_error);
    }
    return false;
}
