#include "cli/export.h"

#include <sys/stat.h>

#include "base/invoker.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/options.h"
#include "output/export.h"
#include "replay/load.h"
#include "session/format.h"

#define USAGE "-i DIR --format FORMAT -o FILE"

static bool is_file(const char *path, const struct stat *file)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

/* The output takes the place of whatever has its name. */
static bool check_output(const char *path, const char *session, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *records = g_build_filename(session, SESSION_FILE, NULL);
    struct stat status;
    if (eaccess(folder, F_OK) != 0)
        return failure_errno(error, "-o: cannot write in %s", folder);
    if (lstat(path, &status) != 0)
        return true;
    if (!S_ISREG(status.st_mode))
        return failure(error, "-o: %s is a folder, link, pipe or device; name a plain file", path);
    return !(is_file(session, &status) || is_file(records, &status)) ||
           failure(error, "-o: %s is the input; name another file", path);
}

static bool run(const char *input, const char *format_name, struct export_request request,
                GError **error)
{
    const struct export_format *format = export_format_find(format_name, false, error);
    if (!option_ok("--format", format, error))
        return false;
    g_autofree char *session = session_choose(input, error);
    request.session = session;
    if (!session || !check_output(request.path, session, error) || !format->write(&request, error))
        return false;
    log_progress_end();
    g_autofree char *printable = text_printable(request.path);
    printf("Generated export file: %s\n", printable);
    return true;
}

static bool check_usage(char **operands, const char *input, const char *format, const char *output,
                        GError **error)
{
    const char *missing = !input ? "-i" : !format ? "--format" : !output ? "-o" : NULL;
    if (*operands)
        return failure(error, "unexpected argument '%s'; use 'memtrace export " USAGE "'",
                       *operands);
    return !missing || failure(error, "%s is missing; use 'memtrace export " USAGE "'", missing);
}

int export_main(char **argv)
{
    g_autofree char *input = NULL, *format = NULL, *output = NULL;
    g_auto(GStrv) symbol_paths = NULL;
    g_autoptr(GError) error = NULL;
    OWNED(option_parser) *parser =
        option_parser_new("export", USAGE, "Write a session in a format that other tools read.");
    const GOptionEntry entries[] = {
        VALUE_OPTION("input", 'i', &input, "DIR",
                     "A session, a folder of them (then the newest), or a CSV of events"),
        VALUE_OPTION("format", 0, &format, "FORMAT", "csv (every event) or db (the same, SQLite)"),
        VALUE_OPTION("output", 'o', &output, "FILE", "The file to write"),
        REPEATED_OPTION("symbol-path", 0, &symbol_paths, "DIR",
                        "Also look here for debug files and unstripped binaries"),
    };
    option_parser_add(parser, entries, G_N_ELEMENTS(entries));
    char **operands = option_parser_run(parser, argv, &error);
    struct export_request request = {NULL, (const char *const *)symbol_paths, output};

    invoker_files_begin();
    bool exported = operands && check_usage(operands, input, format, output, &error) &&
                    run(input, format, request, &error);
    invoker_files_end();
    if (!exported)
        log_error("%s", error->message);
    return exported ? 0 : EXIT_BAD_INPUT;
}
