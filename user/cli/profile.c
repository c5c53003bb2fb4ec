/* `memtrace profile`: collect, then report. */
#include "base/log.h"
#include "cli/allocation_guard.h"
#include "cli/collect.h"
#include "cli/commands.h"
#include "cli/msmemscope.h"
#include "cli/report.h"

int profile_main(char **argv)
{
    OWNED(option_parser) *parser = option_parser_new(
        "profile", COLLECT_OPERANDS, "Records what a program allocates, and reports on it.");
    OWNED(collect_command) *collect = collect_command_new(parser, true);
    OWNED(report_command) *report = report_command_new(parser);
    OWNED(msmemscope_options) *msmemscope = msmemscope_options_new(parser);
    g_autoptr(GError) error = NULL;
    bool parsed = msmemscope_options_parse(msmemscope, argv, &error);
    char **comparison = parsed ? msmemscope_comparison(msmemscope) : NULL;
    if (comparison) {
        allocation_guard_on(EXIT_BAD_INPUT);
        return compare_main(comparison);
    }
    if (parsed && collect_command_parse(collect, parser, argv, &error) &&
        report_command_prepare(report, &error)) {
        g_autofree char *session = NULL;
        struct collect_options *options = collect_command_options(collect);
        options->symbol_paths = report_command_symbol_paths(report);
        /* Each of these asks for host memory. */
        if (!option_parser_value(parser, "layers") && !options->host_watches &&
            !options->traces_access)
            report_command_omit_host_events(report);
        if (msmemscope_wants_no_analysis(msmemscope))
            report_command_skip_analyses(report);
        int status = collect_command_run(collect, true, &session);
        allocation_guard_on(EXIT_OWN_FAILURE);
        /* Standard output is the program's. */
        if (!session || report_command_run(report, session, stderr, &error))
            return status;
    }
    log_error("%s", error->message);
    return EXIT_OWN_FAILURE;
}
