/* `memtrace profile`: collect, then report. */
#include "base/log.h"
#include "cli/allocation_guard.h"
#include "cli/collect.h"
#include "cli/commands.h"
#include "cli/report.h"

int profile_main(char **argv)
{
    OWNED(option_parser) *parser = option_parser_new(
        "profile", COLLECT_OPERANDS, "Records what a program allocates, and reports on it.");
    OWNED(collect_command) *collect = collect_command_new(parser, true);
    OWNED(report_command) *report = report_command_new(parser);
    g_autoptr(GError) error = NULL;
    if (collect_command_parse(collect, parser, argv, &error) &&
        report_command_prepare(report, &error)) {
        g_autofree char *session = NULL;
        int status = collect_command_run(collect, true, &session);
        allocation_guard_on(EXIT_OWN_FAILURE);
        /* Standard output is the program's. */
        if (!session || report_command_run(report, session, stderr, &error))
            return status;
    }
    log_error("%s", error->message);
    return EXIT_OWN_FAILURE;
}
