/* `memtrace debug`: a recording under the prompt. */
#include <stdlib.h>

#include "base/log.h"
#include "cli/collect.h"
#include "cli/commands.h"
#include "debug/control.h"

static bool check_options(struct collect_options *options, bool lacks_script, GError **error)
{
    if (!g_ascii_strcasecmp(options->engine, "uprobe"))
        return failure(error, "--engine: only the ptrace engine can keep a thread at its event");
    options->engine = "ptrace";
    return !lacks_script || failure(error, "--batch needs a script; add -x FILE");
}

int debug_main(char **argv)
{
    OWNED(option_parser) *parser = option_parser_new(
        "debug", COLLECT_OPERANDS,
        "Stops a program at memory events, and gives a prompt to inspect it.\n"
        "Here the engine is always ptrace, and --memory-threshold is 0 by default.");
    g_auto(GStrv) scripts = NULL;
    g_auto(GStrv) symbol_paths = NULL;
    gboolean is_batch = FALSE;
    const GOptionEntry entries[] = {
        REPEATED_OPTION("command", 'x', &scripts, "FILE",
                        "Run the commands in this file first; can be repeated"),
        FLAG_OPTION("batch", 0, &is_batch, "Give no prompt, and exit with the program's status"),
        REPEATED_OPTION("symbol-path", 0, &symbol_paths, "PATH",
                        "A debug file, or a folder of them; can be repeated"),
    };
    option_parser_add(parser, entries, G_N_ELEMENTS(entries));
    OWNED(collect_command) *collect = collect_command_new(parser, false);
    struct collect_options *options = collect_command_options(collect);
    options->takes_snapshots = false;
    options->capture.threshold = 0;

    g_autoptr(GError) error = NULL;
    bool is_parsed = collect_command_parse(collect, parser, argv, &error) &&
                     check_options(options, is_batch && !scripts, &error);
    OWNED(prompt) *prompt = is_parsed ? prompt_new(scripts, is_batch, &error) : NULL;
    if (!prompt) {
        log_error("%s", error->message);
        return is_batch ? EXIT_OWN_FAILURE : EXIT_BAD_INPUT;
    }
    options->symbol_paths = (const char *const *)symbol_paths;
    OWNED(control) *control = control_new(options, prompt, symbol_paths);
    int status = collect_command_run(collect, !is_batch || !options->program, NULL);
    if (is_batch)
        return control_script_failed(control) ? EXIT_OWN_FAILURE : status;
    return control_has_begun(control) ? EXIT_SUCCESS : EXIT_BAD_INPUT;
}
