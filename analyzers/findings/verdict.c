/* Where no finding claims a leak: whether there is none, or why that cannot be said. */
#include "analyzers/core/describe.h"
#include "analyzers/findings/growing_lines.h"
#include "analyzers/snapshot/holding.h"
#include "analyzers/snapshot/losses.h"

/* A doubt is worth raising from this many times what a finding would need. */
#define MIN_DOUBT 4

/* The largest line with that verdict which could matter; or NULL. */
static const struct source_line *find_line(const struct analysis *analysis, enum verdict verdict)
{
    const struct source_line *best = NULL;
    double seconds = (double)replay_end(analysis->replay) / NS_PER_SECOND;
    for (guint i = 0; i < analysis->lines->all->len; i++) {
        const struct source_line *line = LINE_AT(analysis->lines, i);
        if (line->growth.verdict == verdict &&
            (verdict != VERDICT_LEVELLED_OFF || line->growth.grew_until_idle) &&
            !line->is_allocator && (!best || line->growth.bytes > best->growth.bytes) &&
            line_touched_bytes(line, line->growth.bytes) >=
                MIN_DOUBT * growth_that_matters(analysis, line->ledger, seconds))
            best = line;
    }
    return best;
}

static const char *name_line(struct analysis *analysis, const struct source_line *line)
{
    OWNED_STACK printed;
    call_stacks_print(analysis->stacks, line->site, &printed);
    return ANALYSIS_KEEP(analysis, describe_function(&printed), g_free);
}

/* " It is held by X.", or "". */
static const char *name_holder(struct analysis *analysis, const struct source_line *line)
{
    struct holding holding =
        holding_of_line(analysis, line->ledger, replay_site(analysis->replay, line->site)->stack,
                        line->growth.bytes / 2);
    return holding.holder ? analysis_printf(analysis, " It is held by %s.",
                                            describe_holding(analysis, &holding))
                          : "";
}

/* What the snapshots found no pointer to, where no finding claims a loss. */
struct reach {
    struct amount lost, uncertain;
    uint64_t left_to_exit; /* of the lost bytes */
    const char *doubt;     /* of one that has uncertain losses */
    const char *unjudged;  /* the same for one that calls no block lost */
    bool is_certain;       /* every process has a final snapshot that could tell */
    bool lacks_blocks;     /* any of those */
};

static struct reach find_reach(const struct analysis *analysis)
{
    const struct catalog *catalog = &analysis->replay->catalog;
    struct reach reach = {.is_certain = analysis->heap_snapshots->all->len};
    for (guint i = 0; i < analysis->losses->all->len; i++) {
        const struct loss *loss = LOSS_AT(analysis->losses, i);
        amount_add(loss_is_certain(loss) ? &reach.lost : &reach.uncertain,
                   (struct amount){loss->held->count, loss->held->bytes});
        if (!loss_is_certain(loss))
            reach.doubt = loss->snapshot->head.doubt;
        else if (loss_is_at_system_exit(analysis, loss))
            reach.left_to_exit += loss->held->bytes;
    }
    for (uint32_t image = 1; image < catalog->images->len; image++) {
        const struct heap_snapshot *snapshot = snapshot_latest(analysis, image);
        reach.lacks_blocks |= snapshot && snapshot->head.lacks_blocks;
        if (snapshot && snapshot->head.certainty == LOSS_NOT_JUDGED)
            reach.unjudged = snapshot->head.doubt;
        if (catalog_image(catalog, image)->end_reason != IMAGE_REPLACED &&
            (snapshot || next_ledger(analysis->replay, image, LAYER_HEAP, NULL)))
            reach.is_certain &= snapshot && snapshot_is_final(analysis, image) &&
                                snapshot->head.certainty == LOSS_CERTAIN;
    }
    for (guint id = 1; id < analysis->replay->ledgers->len; id++)
        reach.is_certain &= !analysis->losses->unfollowed[id];
    return reach;
}

static const char *describe_amount(struct analysis *analysis, struct amount amount)
{
    return analysis_printf(analysis, "%s in %s block%s", SIZE_TEXT(amount.bytes),
                           COUNT_TEXT(amount.count), plural(amount.count));
}

/* One sentence, or "". */
static const char *describe_reach(struct analysis *analysis, const struct reach *reach)
{
    if (reach->uncertain.bytes > reach->lost.bytes)
        return analysis_printf(analysis, "%s is unreachable, not certain%s%s; see LOST.",
                               describe_amount(analysis, reach->uncertain),
                               *reach->doubt ? ", as " : "", reach->doubt);
    if (reach->lost.count)
        return analysis_printf(analysis,
                               reach->left_to_exit > reach->lost.bytes / 2
                                   ? "%s was unreachable at exit, as is usual in the system's "
                                     "programs; see LOST."
                                   : "%s is lost, and none of it is known to come from the "
                                     "program's own code; see LOST.",
                               describe_amount(analysis, reach->lost));
    if (reach->unjudged)
        return analysis_printf(analysis, "Lost blocks were not looked for, as %s.",
                               *reach->unjudged ? reach->unjudged : "the process was not stopped");
    if (!reach->is_certain)
        return "";
    if (reach->lacks_blocks)
        return analysis->is_only_snapshots
                   ? "No verdict on lost blocks: the process has an allocator, such as jemalloc, "
                     "whose blocks only a recording can find. Launch it with memtrace, or attach "
                     "with 'memtrace profile -p'."
                   : "None of the recorded blocks is lost.";
    return analysis->losses->suppressed_bytes
               ? analysis_printf(analysis, "Nothing is lost, apart from %s that is suppressed.",
                                 SIZE_TEXT(analysis->losses->suppressed_bytes))
               : "Nothing is lost: every block in use is still reachable.";
}

/* One sentence or two, or "". */
static const char *judge_growth(struct analysis *analysis, bool has_other_answer,
                                bool has_seen_losses)
{
    const struct replay *replay = analysis->replay;
    const struct source_line *unclear = find_line(analysis, VERDICT_TOO_FEW_SAMPLES);
    const struct source_line *replacing = find_line(analysis, VERDICT_NOT_RESIDENT);
    const struct source_line *paused = find_line(analysis, VERDICT_LEVELLED_OFF);
    bool is_sampled = catalog_info_number(&replay->catalog, INFO_SAMPLE_INTERVAL);
    if (analysis->is_only_snapshots)
        return "";
    if (catalog_has_note(&replay->catalog, NOTE_NO_ALLOCATOR))
        return "No verdict on leaks: no allocator was found in a process, so its heap was not "
               "traced.";
    if (!replay->totals->len)
        return analysis->heap_snapshots->all->len && analysis->is_attached
                   ? "Nothing was allocated during the recording."
                   : "No allocation was recorded.";
    if (!replay_is_complete(replay))
        return "No verdict on leaks, as the session is incomplete.";
    if (unclear)
        return analysis_printf(analysis,
                               "No verdict on leaks: there are too few samples to tell whether the "
                               "%s of %s will keep growing. Record for longer.",
                               SIZE_TEXT(unclear->growth.bytes), name_line(analysis, unclear));
    if (paused)
        return analysis_printf(
            analysis,
            "No verdict on leaks: %s gained memory until the program fell idle, as both loading "
            "data and a leak would. To tell, end the recording while it is under load.%s",
            name_line(analysis, paused), name_holder(analysis, paused));
    if (replacing && replacing->ledger->layer != LAYER_MAPPING)
        return analysis_printf(analysis,
                               "No leak was seen. RSS stayed flat, so the %s of new blocks from %s "
                               "replaced older ones or reused free memory.",
                               SIZE_TEXT(replacing->growth.bytes), name_line(analysis, replacing));
    if (!has_other_answer)
        return analysis_printf(analysis, "No leak was seen%s%s.",
                               analysis->threshold && !is_sampled
                                   ? analysis_printf(analysis, " in blocks of %s or more",
                                                     SIZE_TEXT(analysis->threshold))
                                   : "",
                               !analysis->is_attached && !replay->window.from ? ""
                               : has_seen_losses
                                   ? ", though slow growth would need a longer recording"
                                   : ", though a slow one would need a longer recording");
    return "";
}

/* What was not seen may be a leak, and so may what was not freed, unless it is reachable. */
static bool is_other_answer(const struct finding *finding, const struct reach *reach)
{
    return (finding->kind == FINDING_LEFT && !finding->group->is_minor && !reach->is_certain) ||
           (finding->kind == FINDING_UNTRACED && !finding->missing) ||
           finding->kind == FINDING_OOM_KILL || finding->kind == FINDING_FAILURE ||
           finding->kind == FINDING_NO_LEAK;
}

static void finish(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    GArray *findings = analysis->findings;
    struct reach reach = find_reach(analysis);
    bool has_leak = false, has_growth = false, has_other_answer = false;
    for (guint i = 0; i < findings->len; i++) {
        const struct finding *finding = FINDING_AT(findings, i);
        has_leak |= finding_claims_leak(finding->kind);
        has_growth |= finding->kind == FINDING_LOST ? finding->bytes_per_second > 0
                                                    : finding_claims_leak(finding->kind);
        has_other_answer |= is_other_answer(finding, &reach);
    }
    for (guint i = findings->len; has_growth && i-- > 0;)
        if (FINDING_AT(findings, i)->kind == FINDING_NO_LEAK)
            g_array_remove_index(findings, i);
    if (has_leak)
        return;
    const char *growth = judge_growth(analysis, has_other_answer, reach.is_certain);
    const char *losses = describe_reach(analysis, &reach);
    if (*growth || *losses)
        findings_add_text(findings, FINDING_LEFT, TOPIC_VERDICT, "%s%s%s", growth,
                          *growth && *losses ? " " : "", losses);
}

const struct analyzer verdict_analyzer = {.finish = finish};
