#include "cli/commands.h"

#include <string.h>

#include "analyzers/core/registry.h"
#include "base/log.h"
#include "base/name_set.h"
#include "base/sudo_user.h"
#include "cli/allocation_guard.h"
#include "cli/check_output.h"
#include "cli/collect.h"
#include "cli/table_options.h"
#include "collect/collect.h"
#include "replay/load.h"
#include "replay/run.h"
#include "session/folder.h"
#include "session/layers.h"

static const char *const LIMIT_HELP[LIMIT_COUNT] = {
    [LIMIT_PEAK] = "The most that a layer may hold at once",
    [LIMIT_LIVE] = "The most that a layer may hold at the end",
    [LIMIT_LOST] = "The most that may be lost: no pointer to it remains",
    [LIMIT_GROWTH] = "The most that the growing lines of a process may gain",
    [LIMIT_STEP_LEAK] = "The most that a layer may grow by in each step",
    [LIMIT_RSS] = "The highest RSS that a process may reach",
};

static const int EXIT_STATUSES[] = {
    [LIMIT_PASSED] = 0,
    [LIMIT_UNJUDGED] = EXIT_BAD_INPUT,
    [LIMIT_FAILED] = EXIT_LIMIT_FAILED,
};

struct check_command {
    /* As typed. */
    char *sizes[LIMIT_COUNT], *layers, *scope;
    char **inputs, **suppression_files;
    gboolean all;

    struct frame_rules frame_rules;
    struct limits limits;
    struct analysis_options options;
    FILE *out;
    enum limit_result result;            /* the worst so far */
    unsigned sessions[LIMIT_FAILED + 1]; /* by result */
};

static void check_command_clear(struct check_command *command)
{
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        g_free(command->sizes[limit]);
    g_free(command->layers);
    g_free(command->scope);
    g_strfreev(command->inputs);
    g_strfreev(command->suppression_files);
    g_strfreev(command->limits.processes.judged);
    g_strfreev(command->limits.processes.may_crash);
    frame_rules_clear(&command->frame_rules);
    suppressions_free(command->options.suppressions);
}

static void add_options(struct check_command *command, struct option_parser *parser)
{
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        option_parser_add(parser,
                          &VALUE_OPTION(LIMIT_NAMES[limit] + 2, 0, &command->sizes[limit], "SIZE",
                                        LIMIT_HELP[limit]),
                          1);
    const GOptionEntry others[] = {
        INPUTS_OPTION(&command->inputs),
        FLAG_OPTION("all", 0, &command->all, "Check every session in the folders of -i"),
        VALUE_OPTION("layers", 0, &command->layers, "LIST",
                     "Of heap, mapping, pool, device and driver: where limits apply (all)"),
        VALUE_OPTION("scope", 0, &command->scope, "process|session",
                     "Judge each process, or their sum (process; session with -i)"),
        REPEATED_OPTION("process", 0, &command->limits.processes.judged, "PATTERN",
                        "Judge only these programs, each alone (all but build tools and shells)"),
        REPEATED_OPTION("allow-crash", 0, &command->limits.processes.may_crash, "PATTERN",
                        "These programs may crash, as in a death test"),
        REPEATED_OPTION("suppressions", 0, &command->suppression_files, "FILE",
                        "Known leaks, in LeakSanitizer's format"),
        FRAME_RULE_OPTIONS(command->frame_rules),
    };
    option_parser_add(parser, others, G_N_ELEMENTS(others));
}

static bool convert_scope(struct check_command *command, GError **error)
{
    static const char *const SCOPES[] = {"session", "process", NULL};
    struct limits *limits = &command->limits;
    unsigned is_per_process = !command->inputs || limits->processes.judged;
    if (command->scope &&
        !option_ok("--scope", name_parse(command->scope, SCOPES, &is_per_process, error), error))
        return false;
    limits->is_per_process = limits->processes.skips_tools = is_per_process;
    return is_per_process || !limits->processes.judged ||
           failure(error, "--process judges each process alone, so leave out --scope session");
}

static bool prepare(struct check_command *command, GError **error)
{
    struct limits *limits = &command->limits;
    bool any = false;
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
        any |= limits->is_set[limit] = command->sizes[limit];
        if (limits->is_set[limit] &&
            !option_ok(LIMIT_NAMES[limit],
                       parse_size(command->sizes[limit], &limits->bytes[limit], error), error))
            return false;
    }
    if (!any)
        return failure(error, "no limit was set; give --max-peak, --max-live, --max-lost, "
                              "--max-growth, --max-step-leak or --max-rss");
    if (!frame_rules_prepare(&command->frame_rules, error))
        return false;
    command->options.frame_rules = &command->frame_rules;
    if (command->layers &&
        !option_ok("--layers", layers_parse(command->layers, &limits->layers, error), error))
        return false;
    limits->layers = limits->layers == ALL_LAYERS ? 0 : limits->layers;
    sudo_user_files_begin();
    bool loaded =
        suppressions_load(command->options.suppressions, command->suppression_files, error);
    sudo_user_files_end();
    return option_ok("--suppressions", loaded, error) && convert_scope(command, error);
}

/* `recording_option` is one of collect's that was given, or NULL. */
static bool check_source(const struct check_command *command, char **operands,
                         const char *recording_option, bool attaches, GError **error)
{
    if (*operands &&
        (g_file_test(*operands, G_FILE_TEST_IS_DIR) && strcmp(operands[-1], "--") != 0)) {
        g_autofree char *program = g_find_program_in_path(*operands);
        if (!program || strchr(*operands, '/'))
            return inputs_check("check", operands, command->inputs, error);
    }
    if (command->inputs && *operands)
        return failure(error, "give -i DIR or a program, not both ('%s' was taken for a program)",
                       *operands);
    if (command->inputs)
        return !recording_option ||
               failure(error, "--%s is for recording, so it cannot go with -i", recording_option);
    if (command->all)
        return failure(error, "--all needs a folder of sessions; add -i DIR");
    return *operands || attaches ||
           failure(error, "no session was named, and no program; add -i DIR, or -- APP");
}

static void note_error(struct check_command *command, GError **error)
{
    log_error("%s", (*error)->message);
    g_clear_error(error);
    command->result = MAX(command->result, LIMIT_UNJUDGED);
}

static enum limit_result judge_session(struct check_command *command, const char *session)
{
    g_autoptr(GError) error = NULL;
    OWNED(replay) *replay = replay_new(WHOLE_SESSION);
    OWNED(analysis) *analysis = analysis_start(replay, &command->options);
    struct checker *checker = limits_start(&command->limits, analysis);
    if (!replay_load(replay, session, &error)) {
        note_error(command, &error);
        return LIMIT_UNJUDGED;
    }
    analysis_finish(analysis);
    enum limit_result result = limits_judge(checker);
    log_progress_end();
    const char *rank = catalog_info(&replay->catalog, INFO_RANK);
    if (command->inputs)
        check_print(command->out, "%s%s%s", session, rank ? ", rank " : "", rank ?: "");
    check_print_results(command->out, checker);
    if (replay->is_running)
        check_print(command->out,
                    "  The session is still being recorded; its first %.3f s were judged.",
                    (double)replay->time / NS_PER_SECOND);
    uint64_t status = catalog_info_number(&replay->catalog, INFO_TARGET_STATUS);
    if (command->inputs && status)
        check_print(command->out, "  The program's exit status was %u.", (unsigned)status);
    command->result = MAX(command->result, result);
    return result;
}

static void check_inputs(struct check_command *command)
{
    g_autoptr(GError) error = NULL;
    unsigned *counts = command->sessions;
    allocation_guard_on(EXIT_BAD_INPUT);
    sudo_user_files_begin();
    for (char **input = command->inputs; *input; input++) {
        g_auto(GStrv) sessions = (command->all ? run_list_all : run_choose)(*input, &error);
        if (!sessions)
            note_error(command, &error);
        for (char **session = sessions; session && *session; session++)
            counts[judge_session(command, *session)]++;
    }
    sudo_user_files_end();
    if (command->all)
        check_print(command->out, "Sessions: %u passed, %u failed, %u not judged.",
                    counts[LIMIT_PASSED], counts[LIMIT_FAILED], counts[LIMIT_UNJUDGED]);
}

static void check_program(struct check_command *command, struct collect_options *options)
{
    bool is_temporary = !options->output;
    options->output = options->output ?: g_get_tmp_dir();
    /* PyTorch's steps are marked only for this analysis. */
    options->analyses |= command->limits.is_set[LIMIT_STEP_LEAK] ? ANALYSIS_LEAKS : 0;
    command->out = stderr; /* standard output is the program's */

    g_autoptr(GError) error = NULL;
    struct collect_result result;
    bool recorded = collect_run(options, &result, &error);
    g_autofree char *session = result.session;
    allocation_guard_on(EXIT_BAD_INPUT);
    if (recorded) {
        sudo_user_files_begin();
        judge_session(command, session);
        sudo_user_files_end();
    } else {
        note_error(command, &error);
    }
    if (recorded && result.status) {
        check_print(command->out, "  %-10s %s ended with status %d", RESULT_WORDS[LIMIT_UNJUDGED],
                    options->program[0], result.status);
        command->result = MAX(command->result, LIMIT_UNJUDGED);
    }
    if (session && is_temporary && command->result == LIMIT_PASSED) {
        session_folder_remove(session);
        check_print(command->out, "The session was removed; -o DIR keeps it.");
    } else if (session) {
        check_print(command->out, "The session is kept. For details: memtrace report -i %s",
                    session);
    }
}

int check_main(char **argv)
{
    __attribute__((cleanup(check_command_clear))) struct check_command command = {
        .options = {.suppressions = suppressions_new(), .analyses = ANALYSIS_LEAKS}, .out = stdout};
    g_autoptr(GError) error = NULL;
    OWNED(option_parser) *parser = option_parser_new(
        "check", "-i DIR | " COLLECT_OPERANDS,
        "Judge a stored session, or record a program and judge that. Exit with 1 if it goes over\n"
        "a limit, or 2 if that is not known or the program failed.");
    add_options(&command, parser);
    size_t own_options = option_parser_count(parser);
    OWNED(collect_command) *collect = collect_command_new(parser, false);

    char **operands = option_parser_run(parser, argv, &error);
    if (!operands ||
        !check_source(&command, operands, option_parser_given(parser, own_options),
                      option_parser_value(parser, "pid"), &error) ||
        !prepare(&command, &error) ||
        (!command.inputs && !collect_command_parse(collect, parser, argv, &error))) {
        log_error("%s", error->message);
        return EXIT_BAD_INPUT;
    }
    if (command.inputs)
        check_inputs(&command);
    else
        check_program(&command, collect_command_options(collect));
    check_print(command.out, "Check %s.", RESULT_WORDS[command.result]);
    return EXIT_STATUSES[command.result];
}
