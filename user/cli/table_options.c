#include "cli/table_options.h"

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "binary/debug_files.h"
#include "binary/debuginfod.h"
#include "output/html/page.h"
#include "output/tables/csv.h"
#include "output/tables/json.h"
#include "replay/late_symbols.h"
#include "replay/load.h"

#define DEFAULT_CUTOFF 10

bool inputs_check(const char *command, char **operands, char **inputs, GError **error)
{
    if (*operands)
        return failure(error, "unexpected argument '%s'; name a session with -i %s", *operands,
                       *operands);
    return inputs || failure(error, "no session was named; use 'memtrace %s -i DIR'", command);
}

struct table_options *table_options_new(struct option_parser *parser)
{
    struct table_options *options = g_new0(struct table_options, 1);
    options->cutoff = DEFAULT_CUTOFF;
    const GOptionEntry entries[] = {
        VALUE_OPTION("cutoff", 0, &options->cutoff_text, "N",
                     "Rows for each ledger in each stack section (10; 0 for all)"),
        FRAME_RULE_OPTIONS(options->frame_rules),
        REPEATED_OPTION("symbol-path", 0, &options->symbol_paths, "PATH",
                        "A debug file or unstripped binary, or a folder of them"),
        FLAG_OPTION("debuginfod", 0, &options->debuginfod,
                    "Download missing debug files from the servers in DEBUGINFOD_URLS"),
        FLAG_OPTION("source", 0, &options->source,
                    "Put the source code around each finding into the page"),
        FLAG_OPTION("json", 0, &options->json, "Print the tables as JSON on standard output"),
    };
    option_parser_add(parser, entries, G_N_ELEMENTS(entries));
    return options;
}

void table_options_free(struct table_options *options)
{
    g_free(options->cutoff_text);
    g_strfreev(options->symbol_paths);
    frame_rules_clear(&options->frame_rules);
    g_free(options);
}

bool table_options_prepare(struct table_options *options, GError **error)
{
    if (!frame_rules_prepare(&options->frame_rules, error) ||
        (options->debuginfod && !option_ok("--debuginfod", debuginfod_check(error), error)))
        return false;
    for (char **path = options->symbol_paths; path && *path; path++)
        if (!option_ok("--symbol-path", debug_path_check(*path, error), error))
            return false;
    const char *cutoff = options->cutoff_text;
    return !cutoff || option_ok("--cutoff",
                                parse_count(cutoff, 0, UINT32_MAX, &options->cutoff, error), error);
}

void table_options_name_frames(const struct table_options *options, struct catalog *catalog)
{
    late_symbols_add(catalog, (const char *const *)options->symbol_paths);
    if (options->debuginfod)
        late_symbols_fetch(catalog);
}

static char *result_path(const char *session, const char *kind, const char *extension)
{
    g_autofree char *name = g_strconcat(kind, extension, NULL);
    return replay_result_path(session, name);
}

bool tables_write(const char *session, const char *kind, const GPtrArray *tables, GError **error)
{
    g_autofree char *csv = result_path(session, kind, ".csv");
    g_autofree char *page = result_path(session, kind, ".html");
    return csv_write_file(csv, tables, error) && page_write(page, kind, tables, error);
}

static void print_result(FILE *stream, const char *noun, const char *session, const char *kind,
                         const char *extension)
{
    g_autofree char *path = result_path(session, kind, extension);
    g_autofree char *printable = text_printable(path);
    fprintf(stream, "Generated report %s: %s\n", noun, printable);
}

bool tables_publish(const struct table_options *options, const char *session, const char *kind,
                    const GPtrArray *tables, summary_printer *print, void *results, FILE *stream,
                    GError **error)
{
    bool written = !session || tables_write(session, kind, tables, error);
    log_progress_end();
    if (options->json) {
        json_write(stdout, tables);
        fflush(stdout);
        stream = stderr;
    }
    print(stream, results);
    if (!written)
        return false;
    if (session) {
        print_result(stream, "page", session, kind, ".html");
        print_result(stream, "file", session, kind, ".csv");
    }
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           failure_errno(error, "cannot write to standard output");
}
