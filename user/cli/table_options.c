#include "cli/table_options.h"

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "binary/debug_files.h"
#include "output/html/page.h"
#include "output/tables/csv.h"
#include "output/tables/json.h"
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
    options->skipped_frames = g_ptr_array_new_with_free_func((GDestroyNotify)g_regex_unref);
    const GOptionEntry entries[] = {
        VALUE_OPTION("cutoff", 0, &options->cutoff_text, "N",
                     "Rows for each ledger in each stack section (10; 0 for all)"),
        REPEATED_OPTION("skip-frames", 0, &options->skip_frames, "REGEX",
                        "Treat matching functions as allocation wrappers"),
        REPEATED_OPTION("symbol-path", 0, &options->symbol_paths, "PATH",
                        "A debug file or unstripped binary, or a folder of them"),
        FLAG_OPTION("json", 0, &options->json, "Print the tables as JSON on standard output"),
    };
    option_parser_add(parser, entries, G_N_ELEMENTS(entries));
    return options;
}

void table_options_free(struct table_options *options)
{
    g_free(options->cutoff_text);
    g_strfreev(options->skip_frames);
    g_strfreev(options->symbol_paths);
    g_ptr_array_unref(options->skipped_frames);
    g_free(options);
}

static bool add_skipped(struct table_options *options, const char *pattern, GError **error)
{
    GRegex *regex = g_regex_new(pattern, G_REGEX_RAW, 0, error);
    if (regex)
        g_ptr_array_add(options->skipped_frames, regex);
    return regex;
}

bool table_options_prepare(struct table_options *options, GError **error)
{
    for (char **pattern = options->skip_frames; pattern && *pattern; pattern++)
        if (!option_ok("--skip-frames", add_skipped(options, *pattern, error), error))
            return false;
    for (char **path = options->symbol_paths; path && *path; path++)
        if (!option_ok("--symbol-path", debug_path_check(*path, error), error))
            return false;
    const char *cutoff = options->cutoff_text;
    return !cutoff || option_ok("--cutoff",
                                parse_count(cutoff, 0, UINT32_MAX, &options->cutoff, error), error);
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
