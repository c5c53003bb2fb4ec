/* `memtrace snapshot`: examines a process's memory as it is now, then reports. */
#include <string.h>

#include "base/log.h"
#include "cli/allocation_guard.h"
#include "cli/collect.h"
#include "cli/commands.h"
#include "cli/report.h"
#include "collect/collect.h"
#include "collect/single_snapshot.h"
#include "collect/snapshots/request_socket.h"
#include "replay/moments.h"

static bool check_name(const char *name, bool is_of_core, GError **error)
{
    if (is_of_core)
        return failure(error, "it is for a process that is being recorded, not for a core file");
    if (!*name || strlen(name) > MAX_SNAPSHOT_NAME)
        return failure(error, "give from 1 to %d bytes", MAX_SNAPSHOT_NAME);
    return moment_is_name(name) ||
           failure(error, "--from and --to would take '%s' for seconds or a snapshot's number",
                   name);
}

static char *snapshot_process(const char *text, const char *name,
                              const struct single_snapshot_options *options,
                              struct request_answer *answer, GError **error)
{
    pid_t pid;
    if (!option_ok("--pid", parse_pid(text, &pid, error), error) ||
        !collect_find_process(pid, &pid, error) ||
        !request_socket_ask(pid, name ?: "", answer, error))
        return NULL;
    if (!answer->session && name)
        log_warning("no collector is recording process %d, so the snapshot is a session of its "
                    "own, and --name has no effect",
                    pid);
    if (!answer->session)
        return single_snapshot_of_process(pid, options, error);
    log_info("process %d is being recorded, so the snapshot is in that session, where --from "
             "and --to know it as '%s'",
             pid, answer->name);
    return answer->session;
}

static bool run(char **argv, GError **error)
{
    g_autofree char *pid = NULL, *core = NULL, *output = NULL, *name = NULL;
    gboolean allow_stop = FALSE;
    OWNED(option_parser) *parser = option_parser_new(
        "snapshot", "-p PID | --core FILE",
        "Says what a process has lost, what holds the rest of its memory, and what is resident.");
    const GOptionEntry entries[] = {
        VALUE_OPTION("pid", 'p', &pid, "PID", "Examine this running process"),
        VALUE_OPTION("core", 0, &core, "FILE", "Examine this core file instead"),
        VALUE_OPTION("output", 'o', &output, "DIR", "Make the session in this folder (.)"),
        VALUE_OPTION("name", 0, &name, "NAME",
                     "Its name in the session of a recorded process (request-N)"),
        FLAG_OPTION("allow-stop", 0, &allow_stop,
                    "Keep the process stopped if it cannot be copied"),
    };
    option_parser_add(parser, entries, G_N_ELEMENTS(entries));
    OWNED(report_command) *report = report_command_new(parser);
    char **operands = option_parser_run(parser, argv, error);
    if (!operands || !report_command_prepare(report, error))
        return false;
    if (*operands || !pid == !core)
        return failure(error, "give either -p PID or --core FILE; see 'memtrace snapshot --help'");
    if (output && !*output)
        return failure(error, "--output: the folder's name is empty");
    if (name && !option_ok("--name", check_name(name, core, error), error))
        return false;

    g_autofree char *words = g_strjoinv(" ", argv);
    g_autofree char *command_line = g_strconcat("memtrace ", words, NULL);
    struct single_snapshot_options options = {output ?: ".", command_line,
                                              report_command_symbol_paths(report), allow_stop};
    struct request_answer answer = {0};
    g_autofree char *session = core ? single_snapshot_of_core(core, &options, error)
                                    : snapshot_process(pid, name, &options, &answer, error);
    if (!session)
        return false;
    print_session_path(session);
    if (answer.session && !answer.is_own)
        return true;
    allocation_guard_on(EXIT_BAD_INPUT);
    return report_command_run(report, session, stdout, error);
}

int snapshot_main(char **argv)
{
    g_autoptr(GError) error = NULL;
    if (run(argv, &error))
        return EXIT_SUCCESS;
    log_error("%s", error->message);
    return EXIT_BAD_INPUT;
}
