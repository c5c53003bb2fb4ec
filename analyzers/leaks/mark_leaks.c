/* MARK LEAKS: what a process allocates between marks A and B, and has not released by C. */
#include <inttypes.h>
#include <string.h>

#include "analyzers/core/describe.h"
#include "analyzers/core/stack_section.h"
#include "analyzers/leaks/outliving.h"
#include "session/layers.h"

#define NO_RESULT "--leak-marks has no result: "
#define MARKS_NEEDED 3

struct process {
    uint64_t matches;
    struct address_map *blocks; /* from A on; they stay as they are at C */
};

struct mark_leaks {
    const struct analysis_options *options;
    GArray *processes; /* by image */
    uint64_t most_matches;
    const char *other_text; /* of a mark that did not match; the most alike */
};

static void clear_process(void *process)
{
    g_clear_pointer(&((struct process *)process)->blocks, address_map_free);
}

static void *start(struct analysis *analysis)
{
    return ANALYSIS_COPY(
        analysis, (struct mark_leaks){analysis->options,
                                      .processes = analysis_slots(analysis, sizeof(struct process),
                                                                  clear_process)});
}

/* How many of A, B and C have come, or more. */
static uint64_t marks_passed(const struct mark_leaks *leaks, uint64_t matches)
{
    return matches - MIN(matches, leaks->options->start_index);
}

/* A CSV does not keep the spaces around a text. */
static bool is_same_mark(const char *text, const char *wanted)
{
    g_autofree char *left = g_strdup(text), *right = g_strdup(wanted);
    return !strcmp(g_strstrip(left), g_strstrip(right));
}

static void note_record(void *state, const struct replay *replay, const struct record *record)
{
    struct mark_leaks *leaks = state;
    const char *wanted = leaks->options->leak_marks;
    if (!wanted || record->kind != RECORD_MARK || record->mark.kind == MARK_RANGE_END ||
        !record->mark.text)
        return;
    const char *text = catalog_text(&replay->catalog, record->mark.text);
    if (!is_same_mark(text, wanted)) {
        if (!leaks->other_text || strcasestr(text, wanted) || strcasestr(wanted, text))
            leaks->other_text = text;
        return;
    }
    struct process *process = SLOT(leaks->processes, struct process, record->mark.image);
    if (marks_passed(leaks, ++process->matches) == 1)
        process->blocks = followed_blocks_new();
    leaks->most_matches = MAX(leaks->most_matches, process->matches);
}

static void changed(void *state, G_GNUC_UNUSED const struct replay *replay,
                    const struct change *change)
{
    struct mark_leaks *leaks = state;
    if (!leaks->most_matches)
        return;
    struct process *process = SLOT(leaks->processes, struct process, change->ledger->image);
    uint64_t passed = marks_passed(leaks, process->matches);
    if (change->cause == CHANGE_ALLOCATED && passed == 1)
        followed_blocks_add(process->blocks, change);
    else if (change->cause != CHANGE_ALLOCATED && passed && passed < MARKS_NEEDED)
        followed_blocks_remove(process->blocks, change);
}

/* A row's `details` are its first block. */
static void gather(struct analysis *analysis, const struct address_map *blocks,
                   struct stack_row *by_leader)
{
    size_t position = 0;
    uint64_t serial;
    for (const struct followed_block *block;
         (block = address_map_next(blocks, &position, &serial));) {
        if (!site_may_leak(analysis, block->site) || analysis->suppressions[block->site])
            continue;
        uint32_t leader = call_stacks_leader(analysis->stacks, block->site);
        struct stack_row *row = &by_leader[leader];
        const struct followed_block *first = row->details;
        row->site = leader;
        amount_add(&row->amount, (struct amount){block->count, block->bytes});
        row->is_estimated |=
            site_is_estimated(analysis->replay, replay_site(analysis->replay, block->site));
        if (!first || serial < first->serial)
            row->details = block;
    }
}

static void put_further(G_GNUC_UNUSED const struct analysis *analysis, struct table *table,
                        const struct stack_row *row)
{
    table_put_flag(table, row->is_estimated);
    table_put_hex(table, true, ((const struct followed_block *)row->details)->address);
}

/* `worst` is blank if there is none. */
static void report_worst(struct analysis *analysis, const struct stack_row *worst)
{
    const struct followed_block *first = worst->details;
    uint64_t a = analysis->options->start_index;
    g_autofree char *when = g_strdup_printf("allocated between marks %" PRIu64 " and %" PRIu64
                                            " was still live at mark %" PRIu64,
                                            a, a + 1, a + 2);
    if (!first || !worst->ledger) {
        analysis_add_remark(analysis, "No mark leak: no recorded block %s.", when);
        return;
    }
    struct finding finding =
        analysis_finding(analysis, FINDING_MARK_LEAK, worst->ledger,
                         replay_site(analysis->replay, first->site)->stack, worst->amount.bytes);
    finding.is_estimated = worst->is_estimated;
    finding.brief =
        analysis_printf(analysis, "%s of %s memory %s.",
                        describe_size(analysis, worst->amount.bytes, worst->is_estimated),
                        layer_name(worst->ledger->layer), when);
    findings_add(analysis->findings, finding, "Mark leak: %s", finding.brief);
}

static void report_lacking_marks(const struct mark_leaks *leaks, struct analysis *analysis)
{
    const struct analysis_options *options = leaks->options;
    struct finding finding = {FINDING_OTHER, .missing = MISSING_MARKS};
    if (leaks->most_matches)
        findings_add(analysis->findings, finding,
                     NO_RESULT "--start-index %" PRIu64 " needs %" PRIu64
                               " marks '%.60s', and no process made more than %" PRIu64 ".",
                     options->start_index, options->start_index + MARKS_NEEDED, options->leak_marks,
                     leaks->most_matches);
    else if (leaks->other_text)
        findings_add(analysis->findings, finding,
                     NO_RESULT "no mark is named '%.60s', but one is named '%.60s'; "
                               "MARKS lists them.",
                     options->leak_marks, leaks->other_text);
    else
        findings_add(analysis->findings, finding,
                     NO_RESULT "the program made no marks; see 'man 3 memtrace'.");
}

static void finish(void *state, struct analysis *analysis)
{
    struct mark_leaks *leaks = state;
    const struct replay *replay = analysis->replay;
    if (!leaks->options->leak_marks)
        return;
    if (marks_passed(leaks, leaks->most_matches) < MARKS_NEEDED) {
        report_lacking_marks(leaks, analysis);
        return;
    }
    g_autofree struct stack_row *by_leader = g_new0(struct stack_row, replay->sites->len);
    for (guint image = 1; image < leaks->processes->len; image++) {
        const struct process *process = SLOT(leaks->processes, struct process, image);
        if (marks_passed(leaks, process->matches) >= MARKS_NEEDED)
            gather(analysis, process->blocks, by_leader);
    }
    struct stack_section *section = stack_section_add(
        analysis,
        (struct stack_section){
            SECTION_OTHER, "MARK LEAKS", {"ESTIMATED", "ADDRESS"}, .put_further = put_further});
    struct stack_row worst = {0};
    for (uint32_t site = 1; site < replay->sites->len; site++) {
        if (!by_leader[site].site)
            continue;
        struct stack_row row = stack_section_offer(analysis, section, by_leader[site]);
        if (leak_outranks(row.ledger, row.amount.bytes, worst.ledger, worst.amount.bytes))
            worst = row;
    }
    stack_section_rank(analysis, section);
    report_worst(analysis, &worst);
}

const struct analyzer mark_leaks_analyzer = {.name = "leaks",
                                             .after_marks = true,
                                             .start = start,
                                             .changed = changed,
                                             .record = note_record,
                                             .finish = finish};
