/*
 * `memtrace collect-temporary`: the collector of the pytest plugin and of %%memtrace. They read the
 * session while it runs, so it is removed at the end, even if the program was killed.
 */
#include "base/log.h"
#include "cli/collect.h"
#include "cli/commands.h"
#include "cli/report.h"
#include "collect/collect.h"
#include "session/folder.h"

int collect_temporary_main(char **argv)
{
    OWNED(option_parser) *parser =
        option_parser_new("collect-temporary", COLLECT_OPERANDS, "For the Python package alone.");
    OWNED(collect_command) *command = collect_command_new(parser, true);
    /* config() may have given any option of `profile`. */
    G_GNUC_UNUSED OWNED(report_command) *report = report_command_new(parser);
    g_autoptr(GError) error = NULL;
    struct collect_result result = {0};
    if (collect_command_parse(command, parser, argv, &error)) {
        struct collect_options *options = collect_command_options(command);
        options->output = g_get_tmp_dir();
        options->expects_snapshot_requests = options->takes_snapshots;
        options->takes_snapshots = false;
        collect_run(options, &result, &error);
    }
    if (result.session)
        session_folder_remove(result.session);
    g_free(result.session);
    if (error)
        log_error("%s", error->message);
    return error ? EXIT_OWN_FAILURE : 0;
}
