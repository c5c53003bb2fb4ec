#include "cli/check_output.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "analyzers/snapshot/heap_snapshots.h"
#include "base/text.h"
#include "replay/wrappers.h"

#define MAX_CRASHES 20
#define MAX_SKIPPED_NAMES 8

#define print_detail(out, format, ...) check_print(out, "  %-10s " format, "", ##__VA_ARGS__)

const char *const LIMIT_NAMES[LIMIT_COUNT] = {
    [LIMIT_PEAK] = "--max-peak",     [LIMIT_LIVE] = "--max-live",
    [LIMIT_GROWTH] = "--max-growth", [LIMIT_STEP_LEAK] = "--max-step-leak",
    [LIMIT_RSS] = "--max-rss",       [LIMIT_LOST] = "--max-lost",
};

const char *const RESULT_WORDS[] = {
    [LIMIT_PASSED] = "passed",
    [LIMIT_UNJUDGED] = "not judged",
    [LIMIT_FAILED] = "FAILED",
};

void check_print(FILE *out, const char *format, ...)
{
    g_autofree char *line = FORMAT_ARGUMENTS(format);
    g_autofree char *printable = text_printable(line);
    fprintf(out, "%s\n", printable);
}

static const struct catalog *catalog_of(const struct checker *checker)
{
    return &checker->measures.analysis->replay->catalog;
}

/* The kernel's name has 15 bytes at most, so the program's is used where it goes on from there. */
static const char *name_process(const struct checker *checker, uint32_t id)
{
    const struct image *image = catalog_image(catalog_of(checker), id);
    const char *program = process_program(PROCESS_AT(checker->measures.processes, id));
    return analysis_printf(
        checker->measures.analysis, "%s (PID %u)",
        strlen(image->name) == 15 && g_str_has_prefix(program, image->name) ? program : image->name,
        image->pid);
}

static void print_command_line(FILE *out, const struct checker *checker, uint32_t image)
{
    const struct process *process = PROCESS_AT(checker->measures.processes, image);
    if (process->has_namesake && *process->command_line)
        print_detail(out, "PID %u ran: %.400s", catalog_image(catalog_of(checker), image)->pid,
                     process->command_line);
}

static void print_lines(FILE *out, const struct checker *checker,
                        const struct limit_verdict *verdict)
{
    bool names_process = !verdict->image && catalog_of(checker)->process_count > 1;
    for (size_t i = 0; i < MAX_BLAMED_LINES && verdict->lines[i].line; i++) {
        const struct source_line *line = verdict->lines[i].line;
        uint32_t image = line->ledger->image;
        OWNED_STACK printed;
        call_stacks_print(checker->measures.analysis->stacks, line->site, &printed);
        g_autofree char *function = function_short_name(printed.function);
        print_detail(out, "%s%s from %s%s%s%s%s", line->is_estimated ? "about " : "",
                     SIZE_TEXT(verdict->lines[i].bytes), function, *printed.source ? " at " : "",
                     printed.source, names_process ? " in " : "",
                     names_process ? name_process(checker, image) : "");
        if (names_process && (!i || verdict->lines[i - 1].line->ledger->image != image))
            print_command_line(out, checker, image);
    }
}

static void print_snapshot_doubt(FILE *out, const struct checker *checker,
                                 const struct limit_verdict *verdict)
{
    uint32_t image = verdict->measure.doubted_image;
    const struct heap_snapshot *snapshot = snapshot_latest(checker->measures.analysis, image);
    const char *doubt = snapshot ? snapshot->head.doubt : "", *as = *doubt ? ", as " : "";
    if (verdict->measure.more[DOUBT_UNCERTAIN_LOSS])
        print_detail(out, "Another %s is unreachable, not certain%s%s.",
                     SIZE_TEXT(verdict->measure.more[DOUBT_UNCERTAIN_LOSS]), as, doubt);
    else if (snapshot && snapshot->head.certainty == LOSS_NOT_JUDGED)
        print_detail(out, "Lost blocks were not looked for in %s%s%s.",
                     name_process(checker, image), as, doubt);
    else if (snapshot && checker->measures.analysis->is_only_snapshots)
        print_detail(out, "Not all blocks of %s could be found. Record it instead.",
                     name_process(checker, image));
    else
        print_detail(out, "%s has no snapshot from its end.%s", name_process(checker, image),
                     catalog_image(catalog_of(checker), image)->end_reason == IMAGE_KILLED
                         ? " If a signal is meant to end it, give --allow-crash NAME."
                         : "");
}

static void print_doubt(FILE *out, const struct checker *checker,
                        const struct limit_verdict *verdict)
{
    const struct measure *measure = &verdict->measure;
    struct size_text more = format_size(measure->more[verdict->doubt]);
    if (verdict->doubt == DOUBT_CRASH)
        print_detail(out, "%s of that might have been released but for the crash.",
                     SIZE_TEXT(measure->crashed));
    else if (verdict->doubt == DOUBT_UNCERTAIN_LOSS || verdict->doubt == DOUBT_NO_SNAPSHOT)
        print_snapshot_doubt(out, checker, verdict);
    else if (verdict->doubt == DOUBT_UNFOLLOWED)
        print_detail(
            out, "A snapshot cannot follow the references to another %s. %s out with --layers.",
            more.text,
            checker->limits->is_set[LIMIT_LIVE] ? "Leave this layer"
                                                : "Use --max-live for this layer, or leave it");
    else if (verdict->doubt == DOUBT_UNSEEN_ALLOCATOR)
        print_detail(out,
                     "An allocator whose blocks memtrace did not see took %s. Set the limit on the "
                     "layer below.",
                     more.text);
    else if (verdict->doubt == DOUBT_SAMPLING)
        print_detail(out,
                     "Sampling puts it between %s and %s. For the exact figure, record with "
                     "--memory-threshold 0.",
                     SIZE_TEXT(measure->least),
                     SIZE_TEXT(measure->bytes + measure->more[DOUBT_SAMPLING]));
    else if (verdict->doubt == DOUBT_UNSAMPLED)
        print_detail(out,
                     "Blocks under %s were not sampled, and could exceed the limit. Record "
                     "without --sample-interval 0.",
                     SIZE_TEXT(checker->measures.analysis->threshold));
    else if (verdict->doubt == DOUBT_FEW_SAMPLES)
        print_detail(out,
                     "Lines that hold %s have too few samples to tell if they grow. Record for "
                     "longer, or with --memory-threshold 0.",
                     more.text);
    else
        print_detail(out,
                     "Another %s is in memory that memtrace could not see into. Trace its "
                     "allocator with --probe%s.",
                     more.text, checker->limits->is_set[LIMIT_RSS] ? "" : ", or use --max-rss");
}

static void print_verdict(FILE *out, const struct checker *checker,
                          const struct limit_verdict *verdict)
{
    const char *word = RESULT_WORDS[verdict->result], *name = LIMIT_NAMES[verdict->limit];
    if (verdict->obstacle) {
        check_print(out, "  %-10s %s: %s", word, name, verdict->obstacle);
        return;
    }
    const struct measure *measure = &verdict->measure;
    g_autoptr(GString) subject = g_string_new(verdict->memory);
    if (!verdict->memory)
        g_string_append(subject, name_process(checker, verdict->image));
    else if (catalog_of(checker)->process_count > 1 &&
             (measure->bytes || verdict->result != LIMIT_PASSED))
        g_string_append_printf(subject, " of %s",
                               verdict->image ? name_process(checker, verdict->image)
                                              : "all processes");
    bool is_estimated = measure->more[DOUBT_SAMPLING];
    check_print(out, "  %-10s %s %s: %s %s %s%s%s (%" PRIu64 " bytes%s)", word, name,
                SIZE_TEXT(checker->limits->bytes[verdict->limit]), subject->str,
                verdict->limit == LIMIT_GROWTH ? "gained"
                : verdict->limit == LIMIT_LOST ? "lost"
                                               : "has",
                is_estimated ? "about " : "", SIZE_TEXT(measure->bytes),
                verdict->limit == LIMIT_STEP_LEAK ? " a step" : "", measure->bytes,
                is_estimated ? ", estimated" : "");
    if (verdict->image && verdict->result != LIMIT_PASSED)
        print_command_line(out, checker, verdict->image);
    print_lines(out, checker, verdict);
    if (verdict->result == LIMIT_FAILED && measure->unrecorded > measure->bytes / 10)
        print_detail(out, "%s in blocks that have no stack", SIZE_TEXT(measure->unrecorded));
    if (verdict->result == LIMIT_UNJUDGED)
        print_doubt(out, checker, verdict);
    else if (measure->more[DOUBT_UNTRACED])
        print_detail(out, "Another %s is in memory that memtrace could not see into.",
                     SIZE_TEXT(measure->more[DOUBT_UNTRACED]));
    if (verdict->result == LIMIT_PASSED && measure->lacks_older)
        print_detail(out,
                     "Blocks from before the attach are left out, as they could not be found.");
    if (verdict->more_failed)
        print_detail(out, "%u more over this limit, by less.", verdict->more_failed);
}

static void print_crashes(FILE *out, const struct checker *checker)
{
    const GArray *processes = checker->measures.processes;
    const struct catalog *catalog = catalog_of(checker);
    unsigned count = 0;
    bool any_child = false;
    for (guint id = 1; id < processes->len; id++) {
        const struct process *process = PROCESS_AT(processes, id);
        const struct image *image = catalog_image(catalog, id);
        if (!process->has_crashed || process->may_crash || ++count > MAX_CRASHES)
            continue;
        check_print(out, "  %-10s %s %s SIG%s", RESULT_WORDS[LIMIT_UNJUDGED],
                    name_process(checker, id),
                    image->status == SIGKILL ? "was killed by" : "crashed with",
                    sigabbrev_np((int)image->status));
        print_command_line(out, checker, id);
        any_child |= image->pid != catalog_image(catalog, 1)->pid;
    }
    if (count > MAX_CRASHES)
        print_detail(out, "%u more crashed.", count - MAX_CRASHES);
    if (any_child)
        print_detail(out, "If a test crashes on purpose, give --allow-crash NAME.");
}

static void print_skipped(FILE *out, const struct checker *checker)
{
    const GArray *processes = checker->measures.processes;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint id = 1; id < processes->len; id++) {
        const char *name = process_program(PROCESS_AT(processes, id));
        if (!PROCESS_AT(processes, id)->is_judged && g_hash_table_add(seen, (char *)name) &&
            g_hash_table_size(seen) <= MAX_SKIPPED_NAMES)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", name);
    }
    if (g_hash_table_size(seen) > MAX_SKIPPED_NAMES)
        g_string_append_printf(names, " and %u more", g_hash_table_size(seen) - MAX_SKIPPED_NAMES);
    if (names->len && !checker->limits->processes.judged)
        check_print(out, "  Build tools and shells are left out (%s); --process '*' includes them.",
                    names->str);
}

void check_print_results(FILE *out, const struct checker *checker)
{
    for (guint i = 0; i < checker->verdicts->len; i++)
        print_verdict(out, checker, VERDICT_AT(checker->verdicts, i));
    print_crashes(out, checker);
    print_skipped(out, checker);
}
