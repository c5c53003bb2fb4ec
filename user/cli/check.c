#include "cli/commands.h"

#include <inttypes.h>

#include "analyzers/check/limits.h"
#include "analyzers/core/registry.h"
#include "base/log.h"
#include "base/sudo_user.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/table_options.h"
#include "replay/load.h"
#include "replay/run.h"
#include "session/layers.h"

static const struct {
    const char *name, *help;
} LIMIT_OPTIONS[LIMIT_COUNT] = {
    [LIMIT_PEAK] = {"--max-peak", "The most that a layer may hold at once"},
    [LIMIT_LIVE] = {"--max-live", "The most that a layer may hold at the end"},
    [LIMIT_STEP_LEAK] = {"--max-step-leak", "The most that a layer may grow by in each step"},
    [LIMIT_RSS] = {"--max-rss", "The highest RSS that a process may reach"},
};

static const struct {
    const char *word;
    int status;
} RESULTS[] = {
    [LIMIT_PASSED] = {"passed", 0},
    [LIMIT_UNJUDGED] = {"not judged", EXIT_BAD_INPUT},
    [LIMIT_FAILED] = {"FAILED", EXIT_LIMIT_FAILED},
};

struct check_command {
    /* As typed. */
    char *sizes[LIMIT_COUNT], *layers;
    char **inputs, **suppression_files;

    struct limits limits;
    struct analysis_options options;
    enum limit_result result; /* the worst so far */
};

static void check_command_clear(struct check_command *command)
{
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        g_free(command->sizes[limit]);
    g_free(command->layers);
    g_strfreev(command->inputs);
    g_strfreev(command->suppression_files);
    suppressions_free(command->options.suppressions);
}

static void add_options(struct check_command *command, struct option_parser *parser)
{
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        option_parser_add(parser,
                          &VALUE_OPTION(LIMIT_OPTIONS[limit].name + 2, 0, &command->sizes[limit],
                                        "SIZE", LIMIT_OPTIONS[limit].help),
                          1);
    const GOptionEntry others[] = {
        INPUTS_OPTION(&command->inputs),
        VALUE_OPTION("layers", 0, &command->layers, "LIST",
                     "Of heap, mapping, pool, device and driver: where limits apply (all)"),
        REPEATED_OPTION("suppressions", 0, &command->suppression_files, "FILE",
                        "Known leaks, in LeakSanitizer's format"),
    };
    option_parser_add(parser, others, G_N_ELEMENTS(others));
}

static bool prepare(struct check_command *command, char **operands, GError **error)
{
    struct limits *limits = &command->limits;
    if (!inputs_check("check", operands, command->inputs, error))
        return false;
    bool any = false;
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
        any |= limits->is_set[limit] = command->sizes[limit];
        if (limits->is_set[limit] &&
            !option_ok(LIMIT_OPTIONS[limit].name,
                       parse_size(command->sizes[limit], &limits->bytes[limit], error), error))
            return false;
    }
    if (!any)
        return failure(error, "no limit was set; give --max-peak, --max-live, --max-step-leak or "
                              "--max-rss");
    if (command->layers &&
        !option_ok("--layers", layers_parse(command->layers, &limits->layers, error), error))
        return false;
    limits->layers = limits->layers == ALL_LAYERS ? 0 : limits->layers;
    return option_ok(
        "--suppressions",
        suppressions_load(command->options.suppressions, command->suppression_files, error), error);
}

G_GNUC_PRINTF(1, 2) static void print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *printable = text_printable(line);
    puts(printable);
}

static void print_verdict(const struct limits *limits, const struct limit_verdict *verdict)
{
    const char *word = RESULTS[verdict->result].word, *name = LIMIT_OPTIONS[verdict->limit].name;
    if (verdict->result == LIMIT_UNJUDGED)
        print_line("  %-10s %s: %s", word, name, verdict->description);
    else
        print_line("  %-10s %s %s: %s has %s%s (%" PRIu64 " bytes)", word, name,
                   SIZE_TEXT(limits->bytes[verdict->limit]), verdict->description,
                   SIZE_TEXT(verdict->bytes), verdict->limit == LIMIT_STEP_LEAK ? " a step" : "",
                   verdict->bytes);
    if (verdict->place)
        print_line("  %-10s its largest stack is of %s", "", verdict->place);
}

static void print_blind_spot(const struct limits *limits, const struct analysis *analysis)
{
    bool sampled = catalog_info_number(&analysis->replay->catalog, INFO_SAMPLE_INTERVAL);
    if (analysis->threshold && (!limits->layers || (limits->layers & 1U << LAYER_HEAP)) &&
        (limits->is_set[LIMIT_PEAK] || limits->is_set[LIMIT_LIVE] ||
         (limits->is_set[LIMIT_STEP_LEAK] && !sampled)))
        print_line("  Heap blocks under %s are left out; --memory-threshold 0 records them.",
                   SIZE_TEXT(analysis->threshold));
}

static bool check_session(struct check_command *command, const char *session, GError **error)
{
    OWNED(replay) *replay = replay_new(WHOLE_SESSION);
    OWNED(analysis) *analysis = analysis_start(replay, &command->options);
    if (!replay_load(replay, session, error))
        return false;
    analysis_finish(analysis);
    g_autoptr(GArray) verdicts = limits_judge(&command->limits, analysis);
    log_progress_end();
    const char *rank = catalog_info(&replay->catalog, INFO_RANK);
    print_line("%s%s%s", session, rank ? ", rank " : "", rank ?: "");
    for (guint i = 0; i < verdicts->len; i++) {
        const struct limit_verdict *verdict = &g_array_index(verdicts, struct limit_verdict, i);
        print_verdict(&command->limits, verdict);
        command->result = MAX(command->result, verdict->result);
    }
    print_blind_spot(&command->limits, analysis);
    return true;
}

static void note_error(struct check_command *command, GError **error)
{
    log_error("%s", (*error)->message);
    g_clear_error(error);
    command->result = MAX(command->result, LIMIT_UNJUDGED);
}

static void check_inputs(struct check_command *command)
{
    g_autoptr(GError) error = NULL;
    for (char **input = command->inputs; *input; input++) {
        g_auto(GStrv) sessions = run_choose(*input, &error);
        if (!sessions)
            note_error(command, &error);
        for (char **session = sessions; session && *session; session++)
            if (!check_session(command, *session, &error))
                note_error(command, &error);
    }
    print_line("Check %s.", RESULTS[command->result].word);
}

int check_main(char **argv)
{
    __attribute__((cleanup(check_command_clear))) struct check_command command = {
        .options = {.suppressions = suppressions_new(), .analyses = ANALYSIS_LEAKS}};
    g_autoptr(GError) error = NULL;
    OWNED(option_parser) *parser =
        option_parser_new("check", "-i DIR",
                          "Exit with 1 if a session goes over a limit, or 2 if that is not known.");
    add_options(&command, parser);
    char **operands = option_parser_run(parser, argv, &error);
    sudo_user_files_begin();
    if (operands && prepare(&command, operands, &error))
        check_inputs(&command);
    else
        note_error(&command, &error);
    sudo_user_files_end();
    return RESULTS[command.result].status;
}
