#include "debug/commands.h"

#include "base/spelling.h"

#define COMMAND_ADDRESS(name) &name##_command,
const struct debug_command *const COMMAND_TABLE[] = {DEBUG_COMMANDS(COMMAND_ADDRESS) NULL};

const struct debug_command *command_find(const char *name, GError **error)
{
    for (const struct debug_command *const *each = COMMAND_TABLE; *each; each++)
        if (!g_ascii_strcasecmp(name, (*each)->name) ||
            ((*each)->alias && !g_ascii_strcasecmp(name, (*each)->alias)))
            return *each;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const struct debug_command *const *each = COMMAND_TABLE; *each; each++)
        g_ptr_array_add(names, (char *)(*each)->name);
    const char *meant = closest_word(name, names);
    if (meant)
        error_set(error, 0, "'%s' is not a command; did you mean '%s'?", name, meant);
    else
        error_set(error, 0, "'%s' is not a command; 'help' lists them", name);
    return NULL;
}

bool command_takes_nothing(char **words, GError **error)
{
    return !words[0] || failure(error, "nothing may follow the command, but '%s' does", words[0]);
}

bool command_run_line(struct debugger *debugger, const char *line, GError **error)
{
    g_auto(GStrv) words = NULL;
    g_autoptr(GError) problem = NULL;
    if (!g_shell_parse_argv(line, NULL, &words, &problem))
        return problem->code == G_SHELL_ERROR_EMPTY_STRING ||
               failure(error, "a quote is not closed, or the line ends in a backslash");
    const struct debug_command *command = command_find(words[0], error);
    if (!command)
        return false;
    if (command->needs_process && debugger->phase == PROGRAM_GONE)
        return failure(error, "'%s' needs the program, which has ended", command->name);
    return command->run(debugger, words + 1, error);
}

static bool run_help(struct debugger *debugger, char **words, GError **error)
{
    if (!words[0]) {
        for (const struct debug_command *const *each = COMMAND_TABLE; *each; each++)
            debugger_say(debugger, "%-12s %s", (*each)->name, (*each)->summary);
        debugger_say(debugger, "'help COMMAND' says more, and so does man memtrace-debug.");
        return true;
    }
    const struct debug_command *command = command_find(words[0], error);
    if (!command)
        return false;
    debugger_say(debugger, "%s %s", command->name, command->operands ? command->operands : "");
    debugger_say(debugger, "%s", command->summary);
    g_auto(GStrv) lines = g_strsplit(command->details ? command->details : "", "\n", -1);
    for (char **line = lines; *line; line++)
        debugger_say(debugger, "%s", *line);
    if (command->alias)
        debugger_say(debugger, "For short: %s", command->alias);
    return true;
}

const struct debug_command help_command = {
    .name = "help",
    .alias = "h",
    .operands = "[COMMAND]",
    .summary = "List the commands, or explain one",
    .run = run_help,
};
