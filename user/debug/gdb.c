#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "debug/commands.h"
#include "debug/inspection.h"
#include "debug/thread_stack.h"
#include "process/recorder_blob.h"

/* memtrace blocks the signals that it reads from a descriptor, and gdb needs them. */
static void prepare_child(void *state)
{
    const struct debugger *debugger = state;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (debugger->terminal >= 0)
        dup2(debugger->terminal, STDIN_FILENO);
    dup2(fileno(debugger_output(debugger)), STDOUT_FILENO);
}

/* A Ctrl-C that was meant for gdb has reached memtrace too. */
static void drop_interrupt(void)
{
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    sigtimedwait(&interrupt, NULL, &(struct timespec){0});
}

G_GNUC_PRINTF(2, 3) static void add_command(GStrvBuilder *builder, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *command = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_strv_builder_add_many(builder, "-ex", command, NULL);
}

/* Has gdb begin in the stopped thread, at the program's own frame. */
static void add_opening(GStrvBuilder *builder, const struct debugger *debugger,
                        const struct objects *objects)
{
    /* The stop that keeps the process still between the two debuggers is no news. */
    add_command(builder, "handle SIGSTOP nostop noprint nopass");
    uint64_t base = objects_recorder(objects);
    if (base && blob_file())
        add_command(builder, "with confirm off -- add-symbol-file /proc/%d/fd/%d -o 0x%" PRIx64,
                    getpid(), elf_file_fd(blob_file()), base);
    for (guint i = 1; i < debugger->threads->len; i++)
        if (g_array_index(debugger->threads, pid_t, i) == debugger->thread)
            add_command(builder, "thread %u", i + 1);
    unsigned own_frames = thread_stack_count_own(objects, debugger->thread);
    if (own_frames)
        add_command(builder, "up %u", own_frames);
}

static bool run_gdb(struct debugger *debugger, char **words, GError **error)
{
    g_autofree char *program = g_find_program_in_path("gdb");
    if (!program)
        return failure(error, "gdb is not in PATH; install it");
    const struct objects *objects = inspection_scan(debugger, error);
    if (!objects)
        return false;
    g_autofree char *pid = g_strdup_printf("%d", debugger->pid);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, program, "-q", "-p", pid, NULL);
    add_opening(builder, debugger, objects);
    g_strv_builder_addv(builder, (const char **)words);
    g_auto(GStrv) arguments = g_strv_builder_end(builder);

    inspection_forget(debugger);
    if (!debugger_let_go(debugger, error))
        return false;
    debugger_say(debugger, "Process %s is gdb's until you quit gdb.", pid);
    g_autoptr(GError) problem = NULL;
    int status;
    if (!g_spawn_sync(NULL, arguments, NULL, G_SPAWN_DEFAULT, prepare_child, debugger, NULL, NULL,
                      &status, &problem) ||
        !g_spawn_check_wait_status(status, &problem))
        debugger_say(debugger, "gdb: %s", problem->message);
    if (debugger->terminal >= 0)
        drop_interrupt();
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
