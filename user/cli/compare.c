#include "cli/commands.h"

#include "analyzers/compare/compare.h"
#include "base/log.h"
#include "base/name_set.h"
#include "base/sudo_user.h"
#include "cli/table_options.h"
#include "output/html/page_source.h"
#include "output/summary/summary.h"
#include "replay/load.h"
#include "replay/moments.h"
#include "replay/run.h"
#include "session/layers.h"

static bool convert_options(const char *levels, const char *layer,
                            struct comparison_options *options, GError **error)
{
    static const char *const NAMES[] = {[LEVEL_OPERATOR] = "op", [LEVEL_KERNEL] = "kernel", NULL};
    return (!levels ||
            option_ok("--level", name_set_parse(levels, NAMES, &options->levels, error), error)) &&
           (!layer || option_ok("--layer", layer_parse(layer, &options->layer, error), error));
}

static bool check_inputs(char **inputs, bool has_moments, GError **error)
{
    guint count = inputs ? g_strv_length(inputs) : 0;
    if (has_moments)
        return count == 1 || failure(error,
                                     "--from and --to compare two moments of one session, not of "
                                     "%u; use 'memtrace compare DIR --from A --to B'",
                                     count);
    return count == SIDE_COUNT ||
           failure(error, "two sessions are needed, not %u; use 'memtrace compare BASE OTHER'",
                   count);
}

static char *choose_session(const char *input, GError **error)
{
    g_auto(GStrv) run = run_choose(input, error);
    if (run && run[1])
        log_warning("only the first rank in %s is compared; for another, name its session", input);
    return run ? g_strdup(run[0]) : NULL;
}

/* Each side is the session from its start up to one of the moments. */
static bool find_sides(const char *session, const char *from, const char *to,
                       struct mark_window windows[SIDE_COUNT], GError **error)
{
    struct mark_window between;
    if (!moments_find(session, from, to, &between, error))
        return false;
    /* Only a mark has a place. */
    windows[SIDE_BASE] =
        (struct mark_window){{0, between.times.from}, 0, between.first_record ?: UINT64_MAX};
    windows[SIDE_OTHER] = (struct mark_window){{0, between.times.to}, 0, between.last_record};
    return true;
}

static void print_summary(FILE *stream, void *comparison)
{
    summary_print_comparison(stream, comparison);
}

/* As short as tells the sides apart: the last part of what was typed, all of it, or the moments. */
static GStrv label_sides(char **inputs, const char *from, const char *to)
{
    if (from || to)
        return g_strdupv((char **)TEXTS(from ?: "the start", to ?: "the end"));
    g_autofree char *base = g_path_get_basename(inputs[SIDE_BASE]);
    g_autofree char *other = g_path_get_basename(inputs[SIDE_OTHER]);
    return g_strdupv(g_str_equal(base, other) ? inputs : (char **)TEXTS(base, other));
}

static void add_source(const struct comparison *comparison, GPtrArray *tables)
{
    for (guint i = 0; i < comparison->findings->len; i++) {
        const struct presence *stack = SLOT(comparison->subjects, struct finding_subject, i)->stack;
        if (stack)
            page_add_source(tables, &comparison->sides[stack->side].replay->catalog,
                            FINDING_AT(comparison->findings, i)->place.source);
    }
}

static bool make_folder(const char *output, GError **error)
{
    return !output || g_mkdir_with_parents(output, 0777) == 0 ||
           failure_errno(error, "--output: cannot make the folder '%s'", output);
}

static bool run(char **inputs, const char *from, const char *to, const char *output,
                const struct table_options *shared, struct comparison_options options,
                GError **error)
{
    g_autofree char *base_name = choose_session(inputs[SIDE_BASE], error);
    if (!base_name)
        return false;
    options.is_one_session = from || to;
    g_autofree char *other_name =
        options.is_one_session ? g_strdup(base_name) : choose_session(inputs[SIDE_OTHER], error);
    struct mark_window windows[SIDE_COUNT] = {WINDOW_OF_TIMES(WHOLE_SESSION),
                                              WINDOW_OF_TIMES(WHOLE_SESSION)};
    if (!other_name || (options.is_one_session && !find_sides(base_name, from, to, windows, error)))
        return false;
    OWNED(replay) *base = replay_new(windows[SIDE_BASE].times);
    OWNED(replay) *other = replay_new(windows[SIDE_OTHER].times);
    struct replay *const replays[SIDE_COUNT] = {base, other};
    const char *const names[SIDE_COUNT] = {base_name, other_name};
    OWNED(comparison) *comparison = comparison_start(replays, names);
    EACH_SIDE (side) {
        if (!replay_load_window(replays[side], names[side], &windows[side], error))
            return false;
        table_options_name_frames(shared, &replays[side]->catalog);
    }

    log_progress("comparing");
    g_auto(GStrv) labels = label_sides(inputs, from, to);
    EACH_SIDE (side)
        options.labels[side] = labels[side];
    options.cutoff = shared->cutoff;
    options.frame_rules = &shared->frame_rules;
    if (!comparison_finish(comparison, &options, error))
        return false;
    g_autoptr(GPtrArray) tables = comparison_tabulate(comparison);
    if (shared->source)
        add_source(comparison, tables);
    return make_folder(output, error) &&
           tables_publish(shared, output ?: other_name, "compare", tables, print_summary,
                          comparison, stdout, error);
}

int compare_main(char **argv)
{
    g_auto(GStrv) inputs = NULL;
    g_autofree char *levels = NULL, *layer = NULL, *from = NULL, *to = NULL, *output = NULL;
    g_autoptr(GError) error = NULL;
    OWNED(option_parser) *parser = option_parser_new(
        "compare", "BASE OTHER | DIR --from A --to B",
        "Write what changed between two sessions to compare.csv and compare.html in OTHER, and\n"
        "print a summary.\n"
        "Each is a session, a folder of them (then the newest), or a CSV file of events.");
    const GOptionEntry entries[] = {
        VALUE_OPTION("from", 0, &from, "MOMENT", "Compare DIR at " MOMENT_HELP),
        VALUE_OPTION("to", 0, &to, "MOMENT", "With DIR at this later moment (its end)"),
        VALUE_OPTION("level", 0, &levels, "LIST", "Of op and kernel (those that both have)"),
        VALUE_OPTION("layer", 0, &layer, "LAYER",
                     "heap, mapping, pool, device or driver: whose bytes a net change counts"),
        VALUE_OPTION("output", 'o', &output, "DIR", "Write the two files into this folder (OTHER)"),
    };
    option_parser_add(parser, entries, G_N_ELEMENTS(entries));
    option_parser_mix_operands(parser, &inputs);
    OWNED(table_options) *shared = table_options_new(parser);
    struct comparison_options options = {.layer = LAYER_COUNT};

    sudo_user_files_begin();
    bool compared =
        option_parser_run(parser, argv, &error) && check_inputs(inputs, from || to, &error) &&
        convert_options(levels, layer, &options, &error) && table_options_prepare(shared, &error) &&
        run(inputs, from, to, output, shared, options, &error);
    sudo_user_files_end();
    log_progress_end();
    if (!compared)
        log_error("%s", error->message);
    return compared ? 0 : EXIT_BAD_INPUT;
}
