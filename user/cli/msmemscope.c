#include "cli/msmemscope.h"

#include <string.h>

#include "abi/event.h"
#include "base/log.h"
#include "base/name_set.h"
#include "base/units.h"
#include "replay/advice.h"
#include "replay/python_package.h"

/* The largest that msMemScope takes in c:DEPTH, python:DEPTH and oom:K. */
#define MAX_SUFFIX 1000
/* The rows of each role in OUT OF MEMORY. */
#define MAX_OOM_BLOCKS 10
#define FULL_WIDTH_COMMA "\xef\xbc\x8c"

struct msmemscope_options {
    struct option_parser *parser;
    char *log_level, *inputs;
    gboolean verbose, quiet, compares;
    bool wants_no_analysis;
    char **comparison;
};

struct msmemscope_options *msmemscope_options_new(struct option_parser *parser)
{
    struct msmemscope_options *options = g_new0(struct msmemscope_options, 1);
    options->parser = parser;
    option_parser_add_alias(parser, "output-path", "output", "The same as --output");
    option_parser_add_alias(parser, "format", "data-format", "The same as --data-format");
    const GOptionEntry entries[] = {
        VALUE_OPTION("log-level", 0, &options->log_level, "LEVEL",
                     "debug, info, warning or error: the least important message to print (info)"),
        FLAG_OPTION("quiet", 'q', &options->quiet, "The same as --log-level error"),
        FLAG_OPTION("verbose", 'v', &options->verbose, "The same as --log-level debug"),
        FLAG_OPTION("compare", 0, &options->compares, "Run 'memtrace compare' on --input instead"),
        VALUE_OPTION("input", 'i', &options->inputs, "A,B", "The two sessions for --compare"),
    };
    option_parser_add(parser, entries, G_N_ELEMENTS(entries));
    option_parser_add_alias(parser, "input-path", "input", "The same as --input");
    option_parser_add_alias(parser, "debug", "verbose", "The same as --verbose");
    return options;
}

void msmemscope_options_free(struct msmemscope_options *options)
{
    g_free(options->log_level);
    g_free(options->inputs);
    g_strfreev(options->comparison);
    g_free(options);
}

static bool set_log_level(const struct msmemscope_options *options, GError **error)
{
    static const char *const NAMES[] = {"debug", "info", "warn", "warning", "error", NULL};
    static const enum log_level LEVELS[] = {LOG_LEVEL_INFO, LOG_LEVEL_INFO, LOG_LEVEL_WARNING,
                                            LOG_LEVEL_WARNING, LOG_LEVEL_ERROR};
    const char *name = options->log_level ?: options->quiet && !options->verbose ? "error" : "info";
    unsigned index;
    if (!option_ok("--log-level", name_parse(name, NAMES, &index, error), error))
        return false;
    log_set_level(LEVELS[index]);
    return true;
}

/* Whether `item` is NAME:NUMBER. */
static bool has_suffix(const char *item, const char *name, uint64_t *number)
{
    return g_str_has_prefix(item, name) && item[strlen(name)] == ':' &&
           parse_count(item + strlen(name) + 1, 0, MAX_SUFFIX, number, NULL);
}

/* msMemScope also splits at full-width commas, and skips empty items. */
static GStrv split_list(const char *text)
{
    g_autoptr(GString) plain = g_string_new(text);
    g_string_replace(plain, FULL_WIDTH_COMMA, ",", 0);
    g_auto(GStrv) items = g_strsplit(plain->str, ",", -1);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (char **item = items; *item; item++)
        if (*g_strstrip(*item))
            g_strv_builder_add(builder, *item);
    return g_strv_builder_end(builder);
}

/* Each of these returns memtrace's word for an item of a list, or NULL if it needs none. */
typedef char *item_rewriter(struct option_parser *parser, const char *item);

static char *keep_item(G_GNUC_UNUSED struct option_parser *parser, const char *item)
{
    return g_strdup(item);
}

/* Every report explains a failed allocation. */
static char *rewrite_analysis(struct option_parser *parser, const char *item)
{
    uint64_t rows;
    if (!has_suffix(item, "oom", &rows) || !rows)
        return !strcmp(item, "oom") ? NULL : g_strdup(item);
    if (option_parser_value(parser, "cutoff"))
        return NULL;
    option_parser_set(parser, "cutoff", strchr(item, ':') + 1);
    if (rows > MAX_OOM_BLOCKS)
        log_warning("--analysis %s lists that many stacks in each section, but at most %d single "
                    "blocks in OUT OF MEMORY",
                    item, MAX_OOM_BLOCKS);
    return NULL;
}

static char *rewrite_level(G_GNUC_UNUSED struct option_parser *parser, const char *item)
{
    return g_strdup(!strcmp(item, "0") ? "op" : !strcmp(item, "1") ? "kernel" : item);
}

static char *rewrite_frames(G_GNUC_UNUSED struct option_parser *parser, const char *item)
{
    const char *kind = *item == 'c' ? "c" : "python";
    unsigned most = *item == 'c' ? MAX_FRAMES : MAX_PYTHON_FRAMES;
    uint64_t depth;
    if (!has_suffix(item, kind, &depth))
        return g_strdup(item);
    if (depth <= most)
        return depth ? g_strdup(item) : NULL;
    log_warning("--call-stack %s takes %u frames, which is the limit", item, most);
    return g_strdup_printf("%s:%u", kind, most);
}

/* The option gets the value `if_empty` when no word remains. */
static void rewrite_list(struct option_parser *parser, const char *name, item_rewriter *rewrite,
                         const char *if_empty)
{
    const char *text = option_parser_value(parser, name);
    if (!text)
        return;
    g_auto(GStrv) items = split_list(text);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (char **item = items; *item; item++) {
        g_autofree char *word = rewrite(parser, *item);
        if (word)
            g_strv_builder_add(builder, word);
    }
    g_auto(GStrv) words = g_strv_builder_end(builder);
    g_autofree char *list = g_strjoinv(",", words);
    option_parser_set(parser, name, *words ? list : if_empty);
}

/* "none" overrides the rest of its list. If it is there, the option gets the value `instead`. */
static bool take_none(struct option_parser *parser, const char *name, const char *instead)
{
    g_auto(GStrv) items = split_list(option_parser_value(parser, name));
    if (!g_strv_contains((const char *const *)items, "none"))
        return false;
    if (items[1])
        log_warning("--%s: none overrides the other values", name);
    option_parser_set(parser, name, instead);
    return true;
}

static void rewrite_values(struct msmemscope_options *options)
{
    struct option_parser *parser = options->parser;
    options->wants_no_analysis = take_none(parser, "analysis", NULL);
    /* As in msMemScope, the analyses still get the events that they need. */
    if (take_none(parser, "events", "alloc") && option_parser_value(parser, "data-format")) {
        log_warning("no file of events is written, because of --events none");
        option_parser_set(parser, "data-format", NULL);
    }
    rewrite_list(parser, "analysis", rewrite_analysis, NULL);
    rewrite_list(parser, "call-stack", rewrite_frames, "none");
    rewrite_list(parser, "events", keep_item, "");
    rewrite_list(parser, "steps", keep_item, "");
    rewrite_list(parser, "device", keep_item, "");
}

static bool prepare_comparison(struct msmemscope_options *options, char **operands, GError **error)
{
    g_auto(GStrv) inputs = split_list(options->inputs);
    if (!options->compares)
        return failure(error, "--input is for --compare; to report on a session, use 'memtrace "
                              "report -i DIR'");
    if (g_strv_length(inputs) != 2 || *operands)
        return failure(error, "--compare takes two sessions as --input BASE,OTHER, and no program");
    const char *level = option_parser_value(options->parser, "level");
    const char *output = option_parser_value(options->parser, "output");
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, "compare");
    if (level)
        g_strv_builder_add_many(builder, "--level", level, NULL);
    if (output)
        g_strv_builder_add_many(builder, "--output", output, NULL);
    g_strv_builder_add_many(builder, "--", inputs[0], inputs[1], NULL);
    options->comparison = g_strv_builder_end(builder);
    return true;
}

/* Some of msMemScope's examples put these last. To take them away could change the program. */
static void warn_of_late_options(char **operands)
{
    static const char *const PREFIXES[] = {
        "--analysis=",     "--watch=",       "--call-stack=", "--events=",
        "--collect-mode=", "--level=kernel", "--level=op",    NULL};
    if (!*operands || !strcmp(operands[-1], "--"))
        return;
    for (char **word = operands + 1; *word; word++)
        for (const char *const *prefix = PREFIXES; *prefix; prefix++)
            if (g_str_has_prefix(*word, *prefix))
                log_warning("%s goes to %s; if it is meant for memtrace, put it before the program",
                            *word, *operands);
}

bool msmemscope_options_parse(struct msmemscope_options *options, char **argv, GError **error)
{
    char **operands = option_parser_run(options->parser, argv, error);
    if (!operands || !set_log_level(options, error))
        return false;
    rewrite_list(options->parser, "level", rewrite_level, "");
    if (options->compares || options->inputs)
        return prepare_comparison(options, operands, error);
    warn_of_late_options(operands);
    rewrite_values(options);
    return true;
}

char **msmemscope_comparison(const struct msmemscope_options *options)
{
    return options->comparison;
}

bool msmemscope_wants_no_analysis(const struct msmemscope_options *options)
{
    return options->wants_no_analysis;
}

unsigned msmemscope_unwanted_layers(const struct replay *replay)
{
    const struct catalog *catalog = &replay->catalog;
    bool runs_python = false, has_subject = session_has_pytorch(catalog);
    for (guint id = 1; id < catalog->images->len; id++)
        runs_python |= image_runs_python(catalog_image(catalog, id));
    for (guint id = 1; id < replay->ledgers->len; id++) {
        enum layer layer = replay_ledger(replay, id)->layer;
        has_subject |= layer == LAYER_POOL || layer == LAYER_DEVICE;
    }
    unsigned host = 1U << LAYER_HEAP | 1U << LAYER_MAPPING;
    return runs_python && has_subject ? catalog_layers(catalog) & host : 0;
}
