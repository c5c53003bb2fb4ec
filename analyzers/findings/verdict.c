/* Where no finding claims a leak: whether there is none, or why that cannot be said. */
#include "analyzers/core/describe.h"
#include "analyzers/findings/growing_lines.h"

/* A doubt is worth raising from this many times what a finding would need. */
#define MIN_DOUBT 4

#define add_verdict(analysis, ...) \
    findings_add_text((analysis)->findings, FINDING_LEFT, TOPIC_VERDICT, __VA_ARGS__)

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

static void judge(struct analysis *analysis, bool has_other_answer)
{
    const struct replay *replay = analysis->replay;
    const struct source_line *unclear = find_line(analysis, VERDICT_TOO_FEW_SAMPLES);
    const struct source_line *replacing = find_line(analysis, VERDICT_NOT_RESIDENT);
    const struct source_line *paused = find_line(analysis, VERDICT_LEVELLED_OFF);
    bool is_sampled = catalog_info_number(&replay->catalog, INFO_SAMPLE_INTERVAL);
    if (catalog_has_note(&replay->catalog, NOTE_NO_ALLOCATOR))
        add_verdict(analysis, "No verdict on leaks: no allocator was found in a process, so its "
                              "heap was not traced.");
    else if (!replay->totals->len)
        add_verdict(analysis, "No allocation was recorded.");
    else if (!replay_is_complete(replay))
        add_verdict(analysis, "No verdict on leaks, as the session is incomplete.");
    else if (unclear)
        add_verdict(analysis,
                    "No verdict on leaks: there are too few samples to tell whether the "
                    "%s of %s will keep growing. Record for longer.",
                    SIZE_TEXT(unclear->growth.bytes), name_line(analysis, unclear));
    else if (paused)
        add_verdict(
            analysis,
            "No verdict on leaks: %s gained memory until the program fell idle, as both loading "
            "data and a leak would. To tell, end the recording while it is under load.",
            name_line(analysis, paused));
    else if (replacing && replacing->ledger->layer != LAYER_MAPPING)
        add_verdict(analysis,
                    "No leak was seen. RSS stayed flat, so the %s of new blocks from %s "
                    "replaced older ones or reused free memory.",
                    SIZE_TEXT(replacing->growth.bytes), name_line(analysis, replacing));
    else if (!has_other_answer)
        add_verdict(analysis, "No leak was seen%s%s.",
                    analysis->threshold && !is_sampled
                        ? analysis_printf(analysis, " in blocks of %s or more",
                                          SIZE_TEXT(analysis->threshold))
                        : "",
                    analysis->is_attached || replay->window.from
                        ? ", though a slow one would need a longer recording"
                        : "");
}

static void finish(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    GArray *findings = analysis->findings;
    bool has_leak = false, has_other_answer = false;
    for (guint i = 0; i < findings->len; i++) {
        enum finding_kind kind = FINDING_AT(findings, i)->kind;
        has_leak |= finding_claims_leak(kind);
        /* What was not freed, or not seen, may be a leak. */
        const struct finding_group *group = FINDING_AT(findings, i)->group;
        has_other_answer |= (kind == FINDING_LEFT && !group->is_minor) ||
                            (kind == FINDING_UNTRACED && !FINDING_AT(findings, i)->missing) ||
                            kind == FINDING_FAILURE || kind == FINDING_NO_LEAK;
    }
    for (guint i = findings->len; has_leak && i-- > 0;)
        if (FINDING_AT(findings, i)->kind == FINDING_NO_LEAK)
            g_array_remove_index(findings, i);
    if (!has_leak)
        judge(analysis, has_other_answer);
}

const struct analyzer verdict_analyzer = {.finish = finish};
