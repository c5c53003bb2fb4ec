#include "analyzers/check/limits.h"

#include "analyzers/leaks/step_leaks.h"
#include "analyzers/snapshot/losses.h"
#include "analyzers/usage/process_memory.h"
#include "replay/advice.h"
#include "session/layers.h"

/* Failed processes that are named, for each limit and layer. */
#define MAX_NAMED_PROCESSES 20

struct checker *limits_start(const struct limits *limits, struct analysis *analysis)
{
    struct checker checker = {
        limits,
        {analysis, processes_start(analysis),
         .mapping_peaks = limits->is_set[LIMIT_PEAK] ? mapping_peaks_start(analysis) : NULL},
        ANALYSIS_SLOTS(analysis, struct limit_verdict)};
    return ANALYSIS_COPY(analysis, checker);
}

static void abstain(struct checker *checker, enum limit limit, const char *obstacle)
{
    struct limit_verdict verdict = {limit, LIMIT_UNJUDGED, .obstacle = obstacle};
    g_array_append_val(checker->verdicts, verdict);
}

static struct limit_verdict decide(const struct checker *checker, struct limit_verdict verdict,
                                   uint32_t image, struct measure measure)
{
    uint64_t allowed = checker->limits->bytes[verdict.limit], most = measure.bytes;
    verdict.image = image;
    verdict.measure = measure;
    verdict.result = measure.least > allowed ? LIMIT_FAILED : LIMIT_PASSED;
    for (enum doubt doubt = 0; doubt < DOUBT_COUNT && verdict.result == LIMIT_PASSED; doubt++) {
        most += measure.more[doubt];
        verdict.doubt = doubt;
        if (most > allowed && (doubt != DOUBT_CRASH || measure.crashed))
            verdict.result = LIMIT_UNJUDGED;
    }
    return verdict;
}

/* Finds the largest lines, leaving out those under a tenth of the first. */
static void blame(const struct checker *checker, struct limit_verdict *verdict,
                  const struct total *total)
{
    const struct lines *lines = checker->measures.analysis->lines;
    struct blamed_line *top = verdict->lines;
    for (guint i = 0; i < lines->all->len; i++) {
        struct blamed_line next = {LINE_AT(lines, i), checker->measures.lines[i]};
        if (next.line->ledger->total != total ||
            (verdict->image && next.line->ledger->image != verdict->image))
            continue;
        for (size_t place = 0; place < MAX_BLAMED_LINES; place++) {
            struct blamed_line held = top[place];
            if (next.bytes > held.bytes) {
                top[place] = next;
                next = held;
            }
        }
    }
    for (size_t place = 1; place < MAX_BLAMED_LINES; place++)
        if (top[place].bytes < top[0].bytes / 10)
            top[place] = (struct blamed_line){0};
}

static int worst_first(const void *left, const void *right)
{
    const struct limit_verdict *a = left, *b = right;
    return COMPARE(b->result, a->result) ?: COMPARE(b->measure.bytes, a->measure.bytes) ?: COMPARE(a->image, b->image);
}

/* Keeps the failures, or else the one that came nearest. `total` may be NULL. */
static void keep_worst(struct checker *checker, GArray *candidates, const struct total *total)
{
    g_array_sort(candidates, worst_first);
    guint count = 1;
    while (count < candidates->len && VERDICT_AT(candidates, count)->result == LIMIT_FAILED)
        count++;
    guint named = MIN(count, MAX_NAMED_PROCESSES);
    VERDICT_AT(candidates, named - 1)->more_failed = count - named;
    for (guint i = 0; total && i < named; i++) {
        struct limit_verdict *verdict = VERDICT_AT(candidates, i);
        if (verdict->result == LIMIT_FAILED ||
            verdict->measure.bytes > checker->limits->bytes[verdict->limit])
            blame(checker, verdict, total);
    }
    g_array_append_vals(checker->verdicts, candidates->data, named);
}

/* Rates and gains are never summed over processes, as those may have run one after another. */
static void judge_memory(struct checker *checker, enum layer layer, const struct total *total)
{
    const struct measures *measures = &checker->measures;
    /* A snapshot finds heap blocks that were never recorded. */
    bool is_walked = measures->limit == LIMIT_LOST && layer == LAYER_HEAP;
    bool is_unseen = measure_unseen(measures, 0, layer);
    struct limit_verdict blank = {
        measures->limit, .memory = analysis_printf(measures->analysis, "%s %s", layer_name(layer),
                                                   total       ? total->device
                                                   : is_walked ? HOST_DEVICE
                                                   : is_unseen ? "(not seen)"
                                                               : "(never used)")};
    bool is_summed =
        !checker->limits->is_per_process &&
        (blank.limit == LIMIT_PEAK || blank.limit == LIMIT_LIVE || blank.limit == LIMIT_LOST);
    g_autoptr(GArray) candidates = SLOTS_NEW(struct limit_verdict);
    if (is_summed)
        *SLOT(candidates, struct limit_verdict, 0) =
            decide(checker, blank, 0, measure_session(measures, layer, total));
    for (guint image = 1; !is_summed && image < measures->processes->len; image++) {
        if (!PROCESS_AT(measures->processes, image)->is_judged)
            continue;
        struct limit_verdict verdict =
            decide(checker, blank, image, measure_image(measures, image, layer, total));
        g_array_append_val(candidates, verdict);
    }
    keep_worst(checker, candidates, total);
    guint last = checker->verdicts->len - 1;
    /* Unless layers were chosen, what an unseen allocator took is judged in the layer below. */
    if (!total && !is_walked && !checker->limits->layers &&
        (layer != LAYER_HEAP || measures->analysis->replay->totals->len) &&
        (VERDICT_AT(checker->verdicts, last)->result == LIMIT_PASSED || is_unseen))
        g_array_set_size(checker->verdicts, last);
}

static void judge_layer(struct checker *checker, enum layer layer)
{
    const GPtrArray *totals = checker->measures.analysis->replay->totals;
    bool is_used = false;
    for (guint i = 0; i < totals->len; i++) {
        const struct total *total = totals->pdata[i];
        if (total->layer == layer)
            judge_memory(checker, layer, total);
        is_used |= total->layer == layer;
    }
    if (!is_used || measure_unseen(&checker->measures, 0, layer))
        judge_memory(checker, layer, NULL);
}

/* Whether an empty session shows that the program allocated nothing. */
static bool would_see_any_block(const struct analysis *analysis)
{
    const struct catalog *catalog = &analysis->replay->catalog;
    return replay_saw_every_block(analysis->replay) && catalog_layers(catalog) & 1U << LAYER_HEAP &&
           catalog_info(catalog, INFO_THRESHOLD) &&
           (!analysis->threshold || catalog_info_number(catalog, INFO_SAMPLE_INTERVAL) == 1);
}

static void judge_layers(struct checker *checker, enum limit limit)
{
    struct analysis *analysis = checker->measures.analysis;
    const char *no_verdict = limit == LIMIT_STEP_LEAK ? step_leaks_no_verdict(analysis) : NULL;
    unsigned recorded = catalog_layers(&analysis->replay->catalog);
    if (!analysis->replay->totals->len && !checker->limits->layers &&
        !would_see_any_block(analysis))
        no_verdict = "No allocation was recorded.";
    if (limit == LIMIT_LOST)
        no_verdict =
            analysis->heap_snapshots->all->len
                ? NULL
                : advice_after(
                      "The session has no heap snapshot; one is taken when a process exits.",
                      &analysis->replay->catalog, NEED_SNAPSHOT);
    if (no_verdict) {
        abstain(checker, limit, no_verdict);
        return;
    }
    guint earlier = checker->verdicts->len;
    measures_take(&checker->measures, limit);
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
        if (!((checker->limits->layers ?: recorded) & 1U << layer))
            continue;
        if (limit == LIMIT_LOST && !layer_can_be_lost(layer))
            continue;
        if (recorded & 1U << layer)
            judge_layer(checker, layer);
        else
            abstain(checker, limit,
                    analysis_printf(analysis, "The %s layer was not recorded.", layer_name(layer)));
    }
    if (limit == LIMIT_LOST && checker->verdicts->len == earlier)
        abstain(checker, limit, "Only the heap, pool and device layers can have lost blocks.");
}

static void judge_rss(struct checker *checker)
{
    const struct measures *measures = &checker->measures;
    g_autoptr(GArray) candidates = SLOTS_NEW(struct limit_verdict);
    for (guint image = 1; image < measures->processes->len; image++) {
        uint64_t rss = process_peak(measures->analysis->memory, image)->rss;
        struct limit_verdict verdict = decide(checker, (struct limit_verdict){.limit = LIMIT_RSS},
                                              image, (struct measure){.bytes = rss, .least = rss});
        if (rss && PROCESS_AT(measures->processes, image)->is_judged)
            g_array_append_val(candidates, verdict);
    }
    if (candidates->len)
        keep_worst(checker, candidates, NULL);
    else
        abstain(checker, LIMIT_RSS, "The session has no reading of RSS.");
}

/* What is live or growing at a cut may have been released after it, but a peak or a loss stands. */
static bool is_lower_bound(const struct replay *replay, enum limit limit)
{
    return limit == LIMIT_RSS ||
           ((limit == LIMIT_PEAK || limit == LIMIT_LOST) && replay_saw_every_release(replay));
}

static const char *explain_incomplete(struct analysis *analysis)
{
    const struct catalog *catalog = &analysis->replay->catalog;
    for (guint i = 0; i < catalog->notes->len; i++)
        if (catalog_note(catalog, i)->kind != NOTE_REMARK)
            return analysis_printf(analysis, "The session is incomplete. %s",
                                   catalog_note(catalog, i)->text);
    return "The session is incomplete; 'memtrace report' says why.";
}

/* An incomplete session never passes, and fails only where the missing events cannot matter. */
static void keep_certain_failures(struct checker *checker, enum limit limit, guint first)
{
    for (guint i = checker->verdicts->len; i-- > first;)
        if (VERDICT_AT(checker->verdicts, i)->result != LIMIT_FAILED ||
            !is_lower_bound(checker->measures.analysis->replay, limit))
            g_array_remove_index(checker->verdicts, i);
    if (checker->verdicts->len == first)
        abstain(checker, limit, explain_incomplete(checker->measures.analysis));
}

/* A checkpoint keeps the peaks of the processes that it drops, but not what they left. */
static void withhold_passes(struct checker *checker, enum limit limit, guint first)
{
    struct analysis *analysis = checker->measures.analysis;
    const struct catalog *catalog = &analysis->replay->catalog;
    if (!catalog->unlisted_processes || analysis->replay->window.from || limit == LIMIT_PEAK ||
        limit == LIMIT_RSS)
        return;
    for (guint i = checker->verdicts->len; i-- > first;)
        if (VERDICT_AT(checker->verdicts, i)->result == LIMIT_PASSED)
            g_array_remove_index(checker->verdicts, i);
    if (checker->verdicts->len == first)
        abstain(checker, limit,
                analysis_printf(analysis,
                                "Under --keep, %s of the processes that ended early were dropped. "
                                "Record without it to judge them.",
                                COUNT_TEXT(catalog->unlisted_processes)));
}

static void judge_limit(struct checker *checker, enum limit limit)
{
    guint first = checker->verdicts->len;
    if (limit == LIMIT_RSS)
        judge_rss(checker);
    else
        judge_layers(checker, limit);
    if (!replay_is_complete(checker->measures.analysis->replay))
        keep_certain_failures(checker, limit, first);
    withhold_passes(checker, limit, first);
}

enum limit_result limits_judge(struct checker *checker)
{
    struct measures *measures = &checker->measures;
    processes_finish(measures->processes, measures->analysis, &checker->limits->processes);
    if (measures->mapping_peaks)
        mapping_peaks_finish(measures->mapping_peaks, measures->analysis);
    enum limit_result result = LIMIT_PASSED;
    bool any_judged = false;
    for (guint image = 1; image < measures->processes->len; image++) {
        const struct process *process = PROCESS_AT(measures->processes, image);
        any_judged |= process->is_judged;
        if (process->has_crashed && !process->may_crash)
            result = LIMIT_UNJUDGED;
    }
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
        if (checker->limits->is_set[limit] && any_judged)
            judge_limit(checker, limit);
        else if (checker->limits->is_set[limit])
            abstain(checker, limit,
                    checker->limits->processes.judged ? "No process matches --process."
                                                      : "No process was recorded.");
    }
    for (guint i = 0; i < checker->verdicts->len; i++)
        result = MAX(result, VERDICT_AT(checker->verdicts, i)->result);
    return result;
}
