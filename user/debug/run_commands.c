/* The commands that let the program go on, and that choose among its threads. */
#include "base/units.h"
#include "collect/debug_control/debug_control.h"
#include "debug/commands.h"
#include "debug/stopping.h"
#include "process/procfs.h"

static bool run_continue(struct debugger *debugger, char **words, GError **error)
{
    if (!command_takes_nothing(words, error))
        return false;
    debugger->phase = PROGRAM_RUNNING;
    return true;
}

const struct debug_command continue_command = {
    .name = "continue",
    .alias = "c",
    .summary = "Go on until the next stop; Ctrl-C stops at once",
    .needs_process = true,
    .run = run_continue,
};

static bool run_run(struct debugger *debugger, char **words, GError **error)
{
    if (words[0])
        return failure(
            error, "the program's arguments go on the command line: memtrace debug -- APP ARGS");
    if (debugger->phase == PROGRAM_GONE ||
        (debugger->phase == PROGRAM_STOPPED && debugger->options->program))
        return failure(error, "the program runs once; %s",
                       debugger->phase == PROGRAM_GONE ? "start memtrace again"
                                                       : "'continue' goes on");
    return run_continue(debugger, words, error);
}

const struct debug_command run_command = {
    .name = "run",
    .alias = "r",
    .summary = "Start the program",
    .run = run_run,
};

static bool run_detach(struct debugger *debugger, char **words, GError **error)
{
    if (!command_takes_nothing(words, error))
        return false;
    if (debugger->phase != PROGRAM_GONE)
        debugger_say(debugger, "Detached from process %d, which runs on.", debugger->pid);
    debugger->is_leaving = true;
    return true;
}

const struct debug_command detach_command = {
    .name = "detach",
    .summary = "Let the program run on untraced, and leave",
    .details = "memtrace waits for a program that it has launched.",
    .run = run_detach,
};

static bool run_quit(struct debugger *debugger, char **words, GError **error)
{
    if (!debugger->options->program || debugger->phase == PROGRAM_GONE || words[0])
        return run_detach(debugger, words, error);
    g_autoptr(GArray) processes = debug_control_processes(debugger->debug_control);
    for (guint i = 0; i < processes->len; i++) {
        pid_t pid = g_array_index(processes, struct controlled_process, i).pid;
        kill(pid, SIGKILL);
        debugger_say(debugger, "Killed process %d.", pid);
    }
    debugger->is_leaving = debugger->has_killed = true;
    return true;
}

const struct debug_command quit_command = {
    .name = "quit",
    .alias = "q",
    .summary = "Leave: an attached process runs on, and a launched one is killed",
    .run = run_quit,
};

static void say_thread(struct debugger *debugger, const struct controlled_process *process,
                       pid_t tid)
{
    g_autofree char *name = procfs_read(tid, "comm", NULL);
    g_autofree char *place = stopping_locate(debugger, process->image, tid);
    debugger_say(debugger, "%c %7d %7d  %-15s  %s", tid == debugger->thread ? '*' : ' ', tid,
                 process->pid, name ? g_strchomp(name) : "", place);
}

static bool run_threads(struct debugger *debugger, char **words, GError **error)
{
    uint64_t wanted = 0;
    if (words[0] && (words[1] || !parse_count(words[0], 1, INT32_MAX, &wanted, NULL)))
        return failure(error, "give one thread's id; 'threads' lists them");
    if (!wanted)
        debugger_say(debugger, "   THREAD PROCESS  NAME             IN");
    g_autoptr(GArray) processes = debug_control_processes(debugger->debug_control);
    for (guint i = 0; i < processes->len; i++) {
        const struct controlled_process *process =
            &g_array_index(processes, struct controlled_process, i);
        g_autoptr(GArray) threads = procfs_threads(process->pid);
        for (guint j = 0; j < threads->len; j++) {
            pid_t tid = g_array_index(threads, pid_t, j);
            bool is_chosen =
                (uint64_t)tid == wanted && stopping_select(debugger, process->image, tid);
            if (is_chosen || !wanted)
                say_thread(debugger, process, tid);
            if (is_chosen)
                return true;
        }
    }
    return !wanted ||
           failure(error, "there is no stopped thread %s; 'threads' lists them", words[0]);
}

const struct debug_command threads_command = {
    .name = "threads",
    .alias = "thread",
    .operands = "[ID]",
    .summary = "List the threads of all traced processes, or turn to one",
    .needs_process = true,
    .run = run_threads,
};
