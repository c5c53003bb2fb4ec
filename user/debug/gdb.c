#include <signal.h>
#include <unistd.h>

#include "debug/commands.h"

/* memtrace blocks the signals that it reads from a descriptor, and gdb needs them. */
static void prepare_child(void *output)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    dup2(GPOINTER_TO_INT(output), STDOUT_FILENO);
}

static bool run_gdb(struct debugger *debugger, char **words, GError **error)
{
    g_autofree char *program = g_find_program_in_path("gdb");
    if (!program)
        return failure(error, "gdb is not in PATH; install it");
    g_autofree char *pid = g_strdup_printf("%d", debugger->pid);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, program, "-q", "-p", pid, NULL);
    g_strv_builder_addv(builder, (const char **)words);
    g_auto(GStrv) arguments = g_strv_builder_end(builder);

    if (!debugger_let_go(debugger, error))
        return false;
    debugger_say(debugger, "Process %s is gdb's until you quit gdb.", pid);
    g_autoptr(GError) problem = NULL;
    int status;
    if (!g_spawn_sync(NULL, arguments, NULL, G_SPAWN_CHILD_INHERITS_STDIN, prepare_child,
                      GINT_TO_POINTER(fileno(debugger_output(debugger))), NULL, NULL, &status,
                      &problem) ||
        !g_spawn_check_wait_status(status, &problem))
        debugger_say(debugger, "gdb: %s", problem->message);
    if (!debugger_take_back(debugger, error))
        return false;
    debugger_say(debugger, "memtrace has process %s again, and it is stopped.", pid);
    return true;
}

const struct debug_command gdb_command = {
    .name = "gdb",
    .operands = "[ARGUMENTS]",
    .summary = "Hand the stopped process to gdb, for stepping and variables",
    .details = "The arguments are gdb's own. When gdb ends, the prompt has the process again.",
    .needs_process = true,
    .run = run_gdb,
};
