/* Findings on how far to trust the session: missing events, broken stacks, and its notes. */
#include <inttypes.h>

#include "analyzers/core/analyzer.h"

#define MAX_NOTES 2

#define add_warning(analysis, ...)                                                  \
    findings_add_text((analysis)->findings, FINDING_INCOMPLETE, TOPIC_COMPLETENESS, \
                      "INCOMPLETE: " __VA_ARGS__)
#define add_note(analysis, ...) \
    findings_add_text((analysis)->findings, FINDING_NOTE, TOPIC_NOTES, __VA_ARGS__)

static void judge_completeness(struct analysis *analysis)
{
    const struct replay *replay = analysis->replay;
    uint64_t lost = replay->catalog.lost_events, missed = replay->missed_releases;
    if (lost)
        add_warning(analysis,
                    "%s event%s lost, so the figures are off and apparent leaks may be false. "
                    "Record again with a larger --buffer-size or --memory-threshold.",
                    COUNT_TEXT(lost), lost == 1 ? " was" : "s were");
    else if (missed)
        add_warning(analysis, "%s release%s not seen, so apparent leaks may be false.",
                    COUNT_TEXT(missed), missed == 1 ? " was" : "s were");
    else if (!replay_is_complete(replay))
        add_warning(analysis, "events may be missing; see the notes below.");
}

static bool breaks_outside_files(const struct catalog *catalog, uint32_t stack)
{
    const struct stack_node *node = catalog_stack(catalog, stack);
    if (stack < STACK_FIRST_ID || node->root != STACK_BROKEN)
        return false;
    while (node->caller >= STACK_FIRST_ID)
        node = catalog_stack(catalog, node->caller);
    const struct frame *frame = catalog_frame(catalog, node->frame);
    return !frame->module && !frame->location_count;
}

static void judge_stacks(struct analysis *analysis)
{
    const struct catalog *catalog = &analysis->replay->catalog;
    uint64_t all = 0, whole = 0, too_deep = 0, generated = 0;
    for (guint id = 1; id < analysis->replay->sites->len; id++) {
        const struct site *site = replay_site(analysis->replay, id);
        enum stack_root root = catalog_stack(catalog, site->stack)->root;
        all += site->allocated.count;
        whole += root == STACK_WHOLE ? site->allocated.count : 0;
        too_deep += root == STACK_TOO_DEEP ? site->allocated.count : 0;
        generated += breaks_outside_files(catalog, site->stack) ? site->allocated.count : 0;
    }
    analysis->whole_stacks = all ? whole * 10000 / all : 10000;
    analysis->too_deep_stacks = too_deep * 10000 / MAX(all, 1);

    if (!g_strcmp0(catalog_info(catalog, INFO_STACK_DEPTH), "0") &&
        !catalog_info_number(catalog, INFO_PYTHON_DEPTH))
        findings_add_text(analysis->findings, FINDING_NOTE, TOPIC_NO_STACKS,
                          "No call stacks were taken (--call-stack none).");
    uint64_t percent = generated * 100 / MAX(all, 1);
    if (percent)
        add_note(analysis,
                 "%" PRIu64 "%% end in code that is in no file, such as a JIT compiler's. It needs "
                 "frame pointers: for Java, -XX:+PreserveFramePointer.",
                 percent);
    if (analysis->unnamed_module)
        add_note(analysis,
                 "Frames in %.40s have no names: install its debug symbols (a -dbgsym or "
                 "-debuginfo package) or give --symbol-path DIR, and run report again.",
                 analysis->unnamed_module);
}

/* The most serious first, as only a few fit. */
static void add_notes(struct analysis *analysis)
{
    static const enum note_kind order[] = {NOTE_NO_ALLOCATOR, NOTE_GAP, NOTE_REMARK};
    const struct catalog *catalog = &analysis->replay->catalog;
    guint count = catalog->notes->len, shown = 0;
    for (size_t k = 0; k < G_N_ELEMENTS(order); k++) {
        for (guint i = 0; i < count && shown < MAX_NOTES; i++) {
            if (catalog_note(catalog, i)->kind != order[k])
                continue;
            add_note(analysis, "Note: %s", catalog_note(catalog, i)->text);
            shown++;
        }
    }
    if (count > shown)
        add_note(analysis, "report.csv has %u more note%s.", count - shown, plural(count - shown));
}

static void finish(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    judge_completeness(analysis);
    judge_stacks(analysis);
    add_notes(analysis);
}

const struct analyzer data_quality_analyzer = {.finish = finish};
