/* Findings on how far to trust the session: missing events, broken stacks, and its notes. */
#include <inttypes.h>
#include <signal.h>

#include "analyzers/core/describe.h"
#include "replay/advice.h"

#define MAX_NOTES 2
/* In percent of the stacks. Fewer incomplete ones seldom hide a line that matters. */
#define MIN_NOTABLE_STACKS 10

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
        add_warning(analysis, "%s event%s lost, %s", COUNT_TEXT(lost),
                    lost == 1 ? " was" : "s were",
                    advice_after("so the figures are off and apparent leaks may be false.",
                                 &replay->catalog, NEED_FEWER_LOSSES));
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

static bool any_finding_has(const struct analysis *analysis, enum stack_root root)
{
    for (guint i = 0; i < analysis->findings->len; i++) {
        const struct finding *finding = FINDING_AT(analysis->findings, i);
        if (finding->ledger && !(finding->group && finding->group->is_minor) &&
            catalog_stack(&analysis->replay->catalog, finding->stack)->root == root)
            return true;
    }
    return false;
}

/* A debug file is matched by its build ID, which a CSV does not have either. */
static const char *advise_on_names(const struct analysis *analysis)
{
    const struct catalog *catalog = &analysis->replay->catalog;
    bool has_build_id = false;
    for (guint id = 1; id < catalog->modules->len; id++) {
        const struct catalog_module *module = catalog_module(catalog, id);
        has_build_id |= g_str_equal(module->name, analysis->unnamed_module) && *module->build_id;
    }
    if (!has_build_id)
        return "No build ID is known to find them by, so record an unstripped build.";
    if (analysis->options->has_symbol_paths)
        return analysis->options->uses_debuginfod
                   ? "Neither the given paths nor the servers have its debug file."
                   : "The given paths lack its debug file. Install its -dbgsym or -debuginfo "
                     "package, or run report again with --debuginfod.";
    return analysis->options->uses_debuginfod
               ? "Install its -dbgsym or -debuginfo package, or run report again with "
                 "--symbol-path DIR."
               : "Install its -dbgsym or -debuginfo package, or run report again with "
                 "--debuginfod or --symbol-path DIR.";
}

static void judge_stacks(struct analysis *analysis)
{
    const struct catalog *catalog = &analysis->replay->catalog;
    uint64_t all = 0, whole = 0, too_deep = 0, broken = 0, generated = 0;
    for (guint id = 1; id < analysis->replay->sites->len; id++) {
        const struct site *site = replay_site(analysis->replay, id);
        enum stack_root root = catalog_stack(catalog, site->stack)->root;
        all += site->allocated.count;
        whole += root == STACK_WHOLE ? site->allocated.count : 0;
        too_deep += root == STACK_TOO_DEEP ? site->allocated.count : 0;
        broken += root == STACK_BROKEN ? site->allocated.count : 0;
        generated += breaks_outside_files(catalog, site->stack) ? site->allocated.count : 0;
    }
    analysis->whole_stacks = all ? whole * 10000 / all : 10000;

    if (advice_how(catalog, NEED_STACKS))
        add_note(analysis, "%s", advice_after("No call stacks were taken.", catalog, NEED_STACKS));
    const char *depth = catalog_info(catalog, INFO_STACK_DEPTH);
    uint64_t deep = any_finding_has(analysis, STACK_TOO_DEEP) ? too_deep * 100 / MAX(all, 1) : 0;
    uint64_t cut = any_finding_has(analysis, STACK_BROKEN) ? broken * 100 / MAX(all, 1) : 0;
    uint64_t in_no_file = generated * 100 / MAX(all, 1);
    if (deep >= MIN_NOTABLE_STACKS && catalog->has_python)
        add_note(analysis, "%" PRIu64 "%% of stacks end at a depth %s", deep,
                 advice_after("limit.", catalog, NEED_DEEPER_STACKS));
    else if (deep >= MIN_NOTABLE_STACKS && depth)
        add_note(analysis, "%" PRIu64 "%% of stacks end at the depth limit of %s %s", deep, depth,
                 advice_after("frames.", catalog, NEED_DEEPER_STACKS));
    if (in_no_file >= MIN_NOTABLE_STACKS)
        add_note(analysis,
                 "%" PRIu64
                 "%% of stacks end in code that is in no file, such as a JIT compiler's. It needs "
                 "frame pointers: for Java, -XX:+PreserveFramePointer.",
                 in_no_file);
    else if (cut >= MIN_NOTABLE_STACKS)
        add_note(analysis,
                 "%" PRIu64 "%% of stacks are incomplete, as some code has no unwind rules.", cut);
    if (analysis->has_unnamed_jit)
        add_note(analysis, "Some frames are of generated code. For their names, run Node.js with "
                           "--perf-basic-prof, or Java with -XX:+UnlockDiagnosticVMOptions "
                           "-XX:+DumpPerfMapAtExit.");
    if (analysis->unnamed_module)
        add_note(analysis, "Frames in %.40s have no names. %s", analysis->unnamed_module,
                 advise_on_names(analysis));
}

/* The title tells of the program itself. These signals are no usual way to stop a child. */
static void add_deaths(struct analysis *analysis)
{
    const struct catalog *catalog = &analysis->replay->catalog;
    const struct image *first = NULL, *program = main_image(catalog);
    unsigned count = 0;
    for (guint id = 1; id < catalog->images->len; id++) {
        const struct image *image = catalog_image(catalog, id);
        uint32_t signal = image->end_reason == IMAGE_KILLED && image != program ? image->status : 0;
        if (signal == SIGKILL || signal == SIGSEGV || signal == SIGABRT || signal == SIGBUS ||
            signal == SIGILL || signal == SIGFPE) {
            first = first ?: image;
            count++;
        }
    }
    if (first)
        add_note(analysis, "%s (PID %u) was %s%s.", first->name, first->pid,
                 describe_signal(analysis, first),
                 count > 1 ? analysis_printf(analysis, ", and signals ended %u more", count - 1)
                           : "");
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
    add_deaths(analysis);
    judge_stacks(analysis);
    add_notes(analysis);
}

const struct analyzer data_quality_analyzer = {.finish = finish};
