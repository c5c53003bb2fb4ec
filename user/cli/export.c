#include "cli/commands.h"

#include <sys/stat.h>

#include "base/log.h"
#include "base/sudo_user.h"
#include "base/text.h"
#include "cli/table_options.h"
#include "output/export/export.h"
#include "replay/load.h"
#include "replay/moments.h"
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

static bool check_choice(const struct export_format *format, const struct choice_options *options,
                         GError **error)
{
    if (options->measure && !format->has_measure)
        return failure(error, "--measure is for pprof and folded, not for %s", format->name);
    const char *given = options->layer     ? "--layer"
                        : options->device  ? "--device"
                        : options->pid     ? "--pid"
                        : options->process ? "--process"
                                           : NULL;
    return !given || !format->events_file ||
           failure(error, "%s is not for %s, which holds every event", given, format->name);
}

static bool run(const char *input, const char *format_name, const struct choice_options *options,
                const char *from, const char *to, struct export_request request, GError **error)
{
    const struct export_format *format = export_format_find(format_name, false, error);
    if (!option_ok("--format", format, error) || !check_choice(format, options, error) ||
        !choice_parse(options, &request.choice, error))
        return false;
    g_autofree char *session = session_choose(input, error);
    request.session = session;
    if (!session || !check_output(request.path, session, error) ||
        !moments_find(session, from, to, &request.window, error) || !format->write(&request, error))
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
    g_autofree char *input = NULL, *format = NULL, *output = NULL, *from = NULL, *to = NULL;
    g_autofree char *layer = NULL, *device = NULL, *pid = NULL, *process = NULL, *measure = NULL;
    g_auto(GStrv) symbol_paths = NULL;
    OWNED_FRAME_RULES rules = {0};
    g_autoptr(GError) error = NULL;
    OWNED(option_parser) *parser =
        option_parser_new("export", USAGE, "Write a session in a format that other tools read.");
    const GOptionEntry entries[] = {
        VALUE_OPTION("input", 'i', &input, "DIR",
                     "A session, a folder of them (then the newest), or a CSV of events"),
        VALUE_OPTION(
            "format", 0, &format, "FORMAT",
            "csv (every event), db (SQLite), trace (Perfetto), pprof, folded, massif or torch"),
        VALUE_OPTION("output", 'o', &output, "FILE", "The file to write"),
        VALUE_OPTION("from", 0, &from, "MOMENT", "Begin at " MOMENT_HELP),
        VALUE_OPTION("to", 0, &to, "MOMENT", "End at this later moment"),
        VALUE_OPTION(
            "layer", 0, &layer, "LAYER",
            "heap, mapping, pool, device or driver (the report's main one; all for trace)"),
        VALUE_OPTION("device", 0, &device, "DEVICE", "As the report names it: host, cuda:0"),
        VALUE_OPTION(
            "pid", 0, &pid, "PID",
            "The process, or 'all' to add them up (the one with the highest peak; all for trace)"),
        VALUE_OPTION("process", 0, &process, "NAME", "The process, by its name"),
        VALUE_OPTION(
            "measure", 0, &measure, "MEASURE",
            "peak (default), live, allocated, peak-count, live-count, allocations or small"),
        FRAME_RULE_OPTIONS(rules),
        REPEATED_OPTION("symbol-path", 0, &symbol_paths, "PATH",
                        "Also look here for debug files and unstripped binaries"),
    };
    option_parser_add(parser, entries, G_N_ELEMENTS(entries));
    char **operands = option_parser_run(parser, argv, &error);
    struct export_request request = {NULL, (const char *const *)symbol_paths, .path = output,
                                     .frame_rules = &rules};
    struct choice_options options = {layer, device, pid, process, measure};

    sudo_user_files_begin();
    bool exported = operands && check_usage(operands, input, format, output, &error) &&
                    frame_rules_prepare(&rules, &error) &&
                    run(input, format, &options, from, to, request, &error);
    sudo_user_files_end();
    if (!exported)
        log_error("%s", error->message);
    return exported ? 0 : EXIT_BAD_INPUT;
}
