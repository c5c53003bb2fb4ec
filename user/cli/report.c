#include "cli/report.h"

#include <string.h>

#include "analyzers/compare/ranks.h"
#include "analyzers/core/registry.h"
#include "base/log.h"
#include "base/name_set.h"
#include "base/sudo_user.h"
#include "cli/msmemscope.h"
#include "cli/table_options.h"
#include "output/export/export.h"
#include "output/html/page_source.h"
#include "output/summary/summary.h"
#include "replay/load.h"
#include "replay/moments.h"
#include "replay/run.h"

struct report_command {
    bool omits_host_events;
    /* As typed. */
    char *from, *to, *data_format;
    char *analyses, *idle_threshold, *leak_marks, *start_index;
    char **suppression_files;
    gboolean print_only;
    struct table_options *shared;

    const struct export_format *events_format; /* or NULL */
    struct analysis_options options;
    struct ranks *ranks; /* of a job of several sessions */
};

struct report_command *report_command_new(struct option_parser *parser)
{
    struct report_command *command = g_new0(struct report_command, 1);
    command->ranks = ranks_new();
    command->shared = table_options_new(parser);
    command->options.suppressions = suppressions_new();
    command->options.idle_threshold = DEFAULT_IDLE_THRESHOLD;
    const GOptionEntry entries[] = {
        VALUE_OPTION("from", 0, &command->from, "MOMENT", "Begin at " MOMENT_HELP),
        VALUE_OPTION("to", 0, &command->to, "MOMENT", "End at this later moment"),
        VALUE_OPTION("analysis", 0, &command->analyses, "LIST",
                     "Of leaks, inefficient and decompose (all that the session supports)"),
        VALUE_OPTION("idle-threshold", 0, &command->idle_threshold, "N",
                     "A block is idle when more events than this pass between accesses (3000)"),
        VALUE_OPTION("leak-marks", 0, &command->leak_marks, "TEXT",
                     "List what is allocated between two such marks and outlives the third"),
        VALUE_OPTION("start-index", 0, &command->start_index, "N",
                     "Which of those marks is the first, counting from 0 (0)"),
        VALUE_OPTION("data-format", 0, &command->data_format, "csv|db",
                     "Also write every event, as events.csv or events.db"),
        REPEATED_OPTION("suppressions", 0, &command->suppression_files, "FILE",
                        "Known leaks, in LeakSanitizer's format"),
    };
    option_parser_add(parser, entries, G_N_ELEMENTS(entries));
    return command;
}

void report_command_free(struct report_command *command)
{
    table_options_free(command->shared);
    ranks_free(command->ranks);
    g_free(command->from);
    g_free(command->to);
    g_free(command->data_format);
    g_free(command->analyses);
    g_free(command->idle_threshold);
    g_free(command->leak_marks);
    g_free(command->start_index);
    g_strfreev(command->suppression_files);
    suppressions_free(command->options.suppressions);
    g_free(command);
}

static bool convert_count(const char *name, const char *text, uint64_t *count, GError **error)
{
    return !text || option_ok(name, parse_count(text, 0, UINT32_MAX, count, error), error);
}

static bool convert_analyses(struct report_command *command, GError **error)
{
    struct analysis_options *options = &command->options;
    options->leak_marks = command->leak_marks;
    if (command->start_index && !command->leak_marks)
        return failure(error, "--start-index counts the marks of --leak-marks TEXT; give that too");
    return (!command->analyses ||
            option_ok("--analysis",
                      name_set_parse(command->analyses, ANALYSIS_NAMES, &options->analyses, error),
                      error)) &&
           convert_count("--idle-threshold", command->idle_threshold, &options->idle_threshold,
                         error) &&
           convert_count("--start-index", command->start_index, &options->start_index, error);
}

static bool convert_format(struct report_command *command, GError **error)
{
    if (!command->data_format)
        return true;
    command->events_format = export_format_find(command->data_format, true, error);
    return option_ok("--data-format", command->events_format, error);
}

static bool prepare(struct report_command *command, GError **error)
{
    if (!table_options_prepare(command->shared, error))
        return false;
    command->options.page = !command->print_only;
    command->options.cutoff = command->shared->cutoff;
    command->options.has_symbol_paths = command->shared->symbol_paths;
    command->options.uses_debuginfod = command->shared->debuginfod;
    command->options.frame_rules = &command->shared->frame_rules;
    if (!option_ok(
            "--suppressions",
            suppressions_load(command->options.suppressions, command->suppression_files, error),
            error))
        return false;
    return convert_analyses(command, error) && moments_check(command->from, command->to, error) &&
           convert_format(command, error);
}

bool report_command_prepare(struct report_command *command, GError **error)
{
    sudo_user_files_begin();
    bool prepared = prepare(command, error);
    sudo_user_files_end();
    return prepared;
}

static void print_summary(FILE *stream, void *analysis)
{
    summary_print(stream, analysis);
}

static const GPtrArray *tabulate(const struct report_command *command, struct analysis *analysis)
{
    analysis_tabulate(analysis);
    if (analysis->ranks)
        ranks_tabulate(analysis->ranks, analysis->tables);
    for (guint i = 0; command->shared->source && i < analysis->findings->len; i++)
        page_add_source(analysis->tables, &analysis->replay->catalog,
                        FINDING_AT(analysis->findings, i)->place.source);
    return analysis->tables;
}

static bool write_events(const struct report_command *command, const char *session,
                         const struct replay *replay, GError **error)
{
    if (!command->events_format)
        return true;
    g_autofree char *path = replay_result_path(session, command->events_format->events_file);
    unsigned left_out = command->omits_host_events ? msmemscope_unwanted_layers(replay) : 0;
    struct export_request request = {session, (const char *const *)command->shared->symbol_paths,
                                     .path = path, .window = WINDOW_OF_TIMES(WHOLE_SESSION),
                                     .choice.layers = ALL_LAYERS & ~left_out};
    if (!command->events_format->write(&request, error))
        return false;
    if (left_out)
        log_info("the events are in %s, without the heap and mapping layers, which can take "
                 "gigabytes; --layers all includes them, as does 'memtrace export'",
                 path);
    else
        log_info("every event is in %s", path);
    return true;
}

/* What a session is to a job of several. */
enum part {
    PART_ALONE,
    PART_OF_JOB,  /* it is added to the job's ranks */
    PART_FOR_JOB, /* its report shows them all */
};

/* With no `summary` stream, nothing is printed. */
static bool run(const struct report_command *command, const char *session, enum part part,
                FILE *summary, GError **error)
{
    struct mark_window window;
    if (!moments_find(session, command->from, command->to, &window, error))
        return false;
    OWNED(replay) *replay = replay_new(window.times);
    OWNED(analysis) *analysis = analysis_start(replay, &command->options);
    if (!replay_load_window(replay, session, &window, error))
        return false;

    table_options_name_frames(command->shared, &replay->catalog);
    log_progress("ranking %u stacks", replay->sites->len - 1);
    analysis_finish(analysis);
    OWNED(ranks) *own = ranks_new();
    struct ranks *ranks = part == PART_ALONE ? own : command->ranks;
    if (part != PART_FOR_JOB)
        ranks_add(ranks, analysis);
    if (part != PART_OF_JOB && ranks_compare(ranks))
        ranks_report(ranks, analysis);
    const GPtrArray *tables = tabulate(command, analysis);
    /* The report is made even if the events find no room. */
    g_autoptr(GError) events_error = NULL;
    bool has_events = part == PART_FOR_JOB || write_events(command, session, replay, &events_error);
    bool reported = summary
                        ? tables_publish(command->shared, command->print_only ? NULL : session,
                                         "report", tables, print_summary, analysis, summary, error)
                        : tables_write(session, "report", tables, error);
    const char *missing_marks = findings_missing(analysis->findings, MISSING_MARKS);
    return reported && (has_events || failure(error, "%s", events_error->message)) &&
           (!missing_marks || failure(error, "%s", missing_marks));
}

void report_command_omit_host_events(struct report_command *command)
{
    command->omits_host_events = true;
}

void report_command_skip_analyses(struct report_command *command)
{
    /* No analyzer has this kind, and 0 would mean all. */
    command->options.analyses = 1U << 31;
}

const char *const *report_command_symbol_paths(const struct report_command *command)
{
    return (const char *const *)command->shared->symbol_paths;
}

bool report_command_run(struct report_command *command, const char *session, FILE *summary,
                        GError **error)
{
    sudo_user_files_begin();
    bool reported = run(command, session, PART_ALONE, summary, error);
    sudo_user_files_end();
    log_progress_end();
    return reported;
}

static bool succeeded(bool done, GError **error)
{
    log_progress_end();
    if (!done)
        log_error("%s", (*error)->message);
    g_clear_error(error);
    return done;
}

/* Each session gets its report. That of the rank which differs is then made again, with all. */
static bool report_inputs(struct report_command *command, char **inputs)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) added = g_ptr_array_new_with_free_func(g_free);
    bool all = true, any_silent = false;
    for (char **input = inputs; *input; input++) {
        g_auto(GStrv) sessions = run_choose(*input, &error);
        all &= succeeded(sessions, &error);
        for (char **session = sessions; session && *session; session++) {
            if (command->print_only) {
                all &= succeeded(run(command, *session, PART_ALONE, stdout, &error), &error);
                continue;
            }
            enum part part = inputs[1] || sessions[1] ? PART_OF_JOB : PART_ALONE;
            any_silent |= sessions[1] != NULL;
            all &= succeeded(run(command, *session, part, sessions[1] ? NULL : stdout, &error),
                             &error);
            if (command->ranks->session_count > added->len)
                g_ptr_array_add(added, g_strdup(*session));
        }
    }
    bool compared = ranks_compare(command->ranks);
    if (!compared && !(any_silent && added->len))
        return all;
    size_t focus = compared ? command->ranks->focus->session : 0;
    return succeeded(run(command, added->pdata[focus], PART_FOR_JOB, stdout, &error), &error) &&
           all;
}

int report_main(char **argv)
{
    g_auto(GStrv) inputs = NULL;
    g_autoptr(GError) error = NULL;
    OWNED(option_parser) *parser = option_parser_new(
        "report", "-i DIR",
        "Write report.csv and report.html into a session, and print a summary of it.");
    option_parser_add(parser, &INPUTS_OPTION(&inputs), 1);
    OWNED(report_command) *command = report_command_new(parser);
    option_parser_add(parser,
                      &FLAG_OPTION("print-only", 0, &command->print_only,
                                   "Print each session's summary or JSON, and write no report"),
                      1);
    char **operands = option_parser_run(parser, argv, &error);
    if (!operands || !inputs_check("report", operands, inputs, &error) ||
        !report_command_prepare(command, &error)) {
        log_error("%s", error->message);
        return EXIT_BAD_INPUT;
    }

    sudo_user_files_begin();
    int status = report_inputs(command, inputs) ? 0 : EXIT_BAD_INPUT;
    sudo_user_files_end();
    return status;
}
