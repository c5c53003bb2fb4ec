#include "cli/check.h"

#include <inttypes.h>

#include "analyzers/check/limits.h"
#include "analyzers/core/registry.h"
#include "base/log.h"
#include "base/sudo_user.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/options.h"
#include "replay/load.h"
#include "replay/run.h"
#include "session/layers.h"

static const struct {
    const char *name, *help;
} GATE_OPTIONS[GATE_COUNT] = {
    [GATE_PEAK] = {"--max-peak", "The most that a layer may hold at once"},
    [GATE_LIVE] = {"--max-live", "The most that a layer may hold at the end"},
    [GATE_STEP_LEAK] = {"--max-step-leak", "The most that a layer may grow by in each step"},
    [GATE_RSS] = {"--max-rss", "The highest RSS that a process may reach"},
};

static const struct {
    const char *word;
    int status;
} RESULTS[] = {
    [GATE_PASSED] = {"passed", 0},
    [GATE_UNJUDGED] = {"not judged", EXIT_BAD_INPUT},
    [GATE_FAILED] = {"FAILED", EXIT_GATE_FAILED},
};

struct check_command {
    /* As typed. */
    char *limits[GATE_COUNT], *layers;
    char **inputs, **suppression_files;

    struct gates gates;
    struct analysis_options options;
    enum gate_result result; /* the worst so far */
};

static void check_command_clear(struct check_command *command)
{
    for (enum gate gate = 0; gate < GATE_COUNT; gate++)
        g_free(command->limits[gate]);
    g_free(command->layers);
    g_strfreev(command->inputs);
    g_strfreev(command->suppression_files);
    suppressions_free(command->options.suppressions);
}

static void add_options(struct check_command *command, struct option_parser *parser)
{
    for (enum gate gate = 0; gate < GATE_COUNT; gate++)
        option_parser_add(parser,
                          &VALUE_OPTION(GATE_OPTIONS[gate].name + 2, 0, &command->limits[gate],
                                        "SIZE", GATE_OPTIONS[gate].help),
                          1);
    const GOptionEntry others[] = {
        REPEATED_OPTION(
            "input", 'i', &command->inputs, "DIR",
            "A session, a folder of them (then the newest run's ranks), or a CSV of events"),
        VALUE_OPTION("layers", 0, &command->layers, "LIST",
                     "Of heap, mapping, pool, device and driver: where limits apply (all)"),
        REPEATED_OPTION("suppressions", 0, &command->suppression_files, "FILE",
                        "Known leaks, in LeakSanitizer's format"),
    };
    option_parser_add(parser, others, G_N_ELEMENTS(others));
}

static bool prepare(struct check_command *command, char **operands, GError **error)
{
    struct gates *gates = &command->gates;
    if (*operands)
        return failure(error, "unexpected argument '%s'; name a session with -i %s", *operands,
                       *operands);
    if (!command->inputs)
        return failure(error, "no session was named; use 'memtrace check -i DIR'");
    bool any = false;
    for (enum gate gate = 0; gate < GATE_COUNT; gate++) {
        any |= gates->is_set[gate] = command->limits[gate];
        if (gates->is_set[gate] &&
            !option_ok(GATE_OPTIONS[gate].name,
                       parse_size(command->limits[gate], &gates->limits[gate], error), error))
            return false;
    }
    if (!any)
        return failure(error, "no limit was set; give --max-peak, --max-live, --max-step-leak or "
                              "--max-rss");
    if (command->layers &&
        !option_ok("--layers", layers_parse(command->layers, &gates->layers, error), error))
        return false;
    gates->layers = gates->layers == ALL_LAYERS ? 0 : gates->layers;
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

static void print_verdict(const struct gates *gates, const struct gate_verdict *verdict)
{
    const char *word = RESULTS[verdict->result].word, *name = GATE_OPTIONS[verdict->gate].name;
    if (verdict->result == GATE_UNJUDGED)
        print_line("  %-10s %s: %s", word, name, verdict->subject);
    else
        print_line("  %-10s %s %s: %s has %s%s (%" PRIu64 " bytes)", word, name,
                   SIZE_TEXT(gates->limits[verdict->gate]), verdict->subject,
                   SIZE_TEXT(verdict->bytes), verdict->gate == GATE_STEP_LEAK ? " a step" : "",
                   verdict->bytes);
    if (verdict->place)
        print_line("  %-10s its largest stack is of %s", "", verdict->place);
}

static void print_blind_spot(const struct gates *gates, const struct catalog *catalog)
{
    uint64_t threshold = catalog_info_number(catalog, INFO_THRESHOLD);
    bool sampled = catalog_info_number(catalog, INFO_SAMPLE_INTERVAL);
    if (threshold > 1 && (!gates->layers || (gates->layers & 1U << LAYER_HEAP)) &&
        (gates->is_set[GATE_PEAK] || gates->is_set[GATE_LIVE] ||
         (gates->is_set[GATE_STEP_LEAK] && !sampled)))
        print_line("  Heap blocks under %s are left out; --memory-threshold 0 records them.",
                   SIZE_TEXT(threshold));
}

static bool check_session(struct check_command *command, const char *session, GError **error)
{
    OWNED(replay) *replay = replay_new(WHOLE_SESSION);
    OWNED(analyzers) *analyzers = analyzers_start(replay, &command->options);
    if (!replay_load(replay, session, error))
        return false;
    g_autoptr(GPtrArray) tables = analyzers_finish(analyzers);
    g_autoptr(GArray) verdicts = gates_judge(&command->gates, replay, tables);
    log_progress_end();
    const char *rank = catalog_info(&replay->catalog, INFO_RANK);
    print_line("%s%s%s", session, rank ? ", rank " : "", rank ?: "");
    for (guint i = 0; i < verdicts->len; i++) {
        const struct gate_verdict *verdict = &g_array_index(verdicts, struct gate_verdict, i);
        print_verdict(&command->gates, verdict);
        command->result = MAX(command->result, verdict->result);
    }
    print_blind_spot(&command->gates, &replay->catalog);
    return true;
}

static void note_error(struct check_command *command, GError **error)
{
    log_error("%s", (*error)->message);
    g_clear_error(error);
    command->result = MAX(command->result, GATE_UNJUDGED);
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
    invoker_files_begin();
    if (operands && prepare(&command, operands, &error))
        check_inputs(&command);
    else
        note_error(&command, &error);
    invoker_files_end();
    return RESULTS[command.result].status;
}
