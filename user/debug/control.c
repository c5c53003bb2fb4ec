#include "debug/control.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "base/units.h"
#include "collect/debug_control/debug_control.h"
#include "debug/code_breaks.h"
#include "debug/commands.h"
#include "debug/event_breaks.h"
#include "debug/inspection.h"
#include "debug/stopping.h"
#include "process/hardware.h"
#include "process/procfs.h"

/* For a program that blocks SIGINT, and so never takes the one that Ctrl-C has sent it. */
#define INTERRUPT_TIMEOUT (100 * NS_PER_MS)

struct control {
    struct debugger debugger;
    struct prompt *prompt;
    struct live_consumer live_consumer;
    struct debugger_ops debugger_ops;
    bool has_begun, script_failed;
    uint64_t interrupted_at;
    GHashTable *doomed; /* the threads whose fatal signal has had its stop */
    /* The first process. The replay's lock guards these. */
    pid_t pid;
    struct image_end_record end;
};

static void take_command(struct control *control)
{
    struct debugger *debugger = &control->debugger;
    g_autofree char *origin = NULL;
    g_autofree char *line = prompt_read(control->prompt, &origin);
    bool is_interactive = prompt_is_interactive(control->prompt);
    bool is_typed = is_interactive && !origin;
    if (line && !is_typed && *line && *line != '#')
        debugger_say(debugger, "(memtrace) %s", line);
    g_autoptr(GError) error = NULL;
    if (command_run_line(debugger, line ? line : is_interactive ? "quit" : "detach", &error))
        return;
    log_error("%s%s%s", origin ? origin : "", origin ? ": " : "", error->message);
    control->script_failed |= !is_typed;
}

static void take_commands(struct control *control)
{
    struct debugger *debugger = &control->debugger;
    while (!debugger->is_leaving && debugger->phase != PROGRAM_RUNNING) {
        take_command(control);
        if (debugger->phase == PROGRAM_RUNNING)
            stopping_show_next(debugger);
    }
    inspection_forget(debugger);
}

static bool has_interrupt_pending(struct debug_control *debug_control)
{
    g_autoptr(GArray) processes = debug_control_processes(debug_control);
    for (guint i = 0; i < processes->len; i++)
        if (procfs_status_field(g_array_index(processes, struct controlled_process, i).pid,
                                "ShdPnd", 16) >>
                (SIGINT - 1) &
            1)
            return true;
    return false;
}

static void take_turn(void *state, struct debug_control *debug_control, bool is_interrupted)
{
    struct control *control = state;
    struct debugger *debugger = &control->debugger;
    debugger->debug_control = debug_control;
    if (is_interrupted)
        control->interrupted_at = monotonic_ns();
    /* Not before the program's own SIGINT is dropped, which would be fatal after a detach. */
    bool is_due =
        control->interrupted_at && (monotonic_ns() - control->interrupted_at > INTERRUPT_TIMEOUT ||
                                    !has_interrupt_pending(debug_control));
    if (!debugger->is_leaving) {
        code_breaks_serve(debugger->code_breaks);
        event_breaks_serve(debugger->event_breaks, false);
    }
    if (debugger->is_leaving || (control->has_begun && !is_due && !debugger->stops->len))
        return;

    control->interrupted_at = 0;
    if (stopping_hold_all(debugger) && !stopping_show_next(debugger)) {
        if (!control->has_begun)
            stopping_show_start(debugger);
        else if (is_due)
            stopping_show_interruption(debugger);
    }
    control->has_begun = true;
    take_commands(control);
    if (debugger->phase == PROGRAM_UNSTARTED)
        debug_control_excuse_unstarted(debug_control, debugger->image);
    if (debugger->is_leaving) {
        breakpoints_delete_all(debugger);
        return;
    }
    code_breaks_arm(debugger->code_breaks);
    event_breaks_serve(debugger->event_breaks, false);
}

static void follow_change(void *state, struct debug_control *debug_control)
{
    struct debugger *debugger = &((struct control *)state)->debugger;
    debugger->debug_control = debug_control;
    code_breaks_arm(debugger->code_breaks);
}

static bool is_fatal(pid_t tid, int signal)
{
    static const int CRASHES[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};
    for (size_t i = 0; i < G_N_ELEMENTS(CRASHES); i++)
        if (signal == CRASHES[i])
            return !(
                (procfs_status_field(tid, "SigCgt", 16) | procfs_status_field(tid, "SigIgn", 16)) >>
                    (signal - 1) &
                1);
    return false;
}

static enum signal_action judge_signal(void *state, uint32_t image, pid_t tid,
                                       const siginfo_t *signal)
{
    struct control *control = state;
    struct debugger *debugger = &control->debugger;
    int number = signal->si_signo;
    if (number == SIGINT && signal->si_code == SI_KERNEL &&
        control->debugger_ops.takes_interrupts && debugger->options->program)
        return SIGNAL_DROPPED;
    if (hardware_sent(signal))
        return code_breaks_have_hit(debugger->code_breaks, tid) ? SIGNAL_PASSED_AT_STOP
                                                                : SIGNAL_PASSED;
    if (!image || debugger->is_leaving || !is_fatal(tid, number) ||
        !g_hash_table_add(control->doomed, GINT_TO_POINTER(tid)))
        return SIGNAL_PASSED;

    bool has_address = (number == SIGSEGV || number == SIGBUS) && signal->si_code > 0 &&
                       signal->si_code != SI_KERNEL;
    g_autofree char *address =
        has_address ? g_strdup_printf(" at address 0x%" PRIxPTR, (uintptr_t)signal->si_addr)
                    : g_strdup("");
    stop_request(debugger,
                 &(struct stop){
                     .image = image,
                     .thread = tid,
                     .text = g_strdup_printf("Fatal signal SIG%s%s; the process ends if it goes on",
                                             sigabbrev_np(number), address)});
    return SIGNAL_POSTPONED;
}

static void follow_images(void *state, const struct replay *replay, const struct record *record)
{
    struct control *control = state;
    if (record->kind == RECORD_IMAGE_START && !control->pid)
        control->pid = (pid_t)record->image_start.pid;
    if (record->kind == RECORD_IMAGE_END &&
        catalog_image(&replay->catalog, record->image_end.id)->pid == (uint32_t)control->pid)
        control->end = record->image_end;
}

static void do_nothing(G_GNUC_UNUSED void *state)
{
}

static bool wants_more(void *state)
{
    /* Killed processes are followed to their end, so that the session has it. */
    const struct debugger *debugger = &((struct control *)state)->debugger;
    return !debugger->is_leaving || debugger->has_killed;
}

static void show_end(void *state)
{
    struct control *control = state;
    struct debugger *debugger = &control->debugger;
    debugger->debug_control = NULL;
    debugger->phase = PROGRAM_GONE;
    debugger->event_thread = 0;
    g_array_set_size(debugger->threads, 0);
    code_breaks_disarm(debugger->code_breaks);
    live_replay_settle(debugger->live);
    if (debugger->is_leaving)
        return;
    if (control->end.end_reason == IMAGE_EXITED)
        debugger_say(debugger, "Process %d has exited with status %u.", control->pid,
                     control->end.status);
    else if (control->end.end_reason == IMAGE_KILLED)
        debugger_say(debugger, "Process %d was killed by signal %u (%s).", control->pid,
                     control->end.status, g_strsignal((int)control->end.status));
    else if (control->end.end_reason == IMAGE_LEFT)
        debugger_say(debugger, "Recording has stopped, and process %d runs on.", control->pid);
    else
        debugger_say(debugger, "Process %d has ended.", control->pid);
    /* Then a signal or a limit has ended the run. */
    if (control->end.end_reason != IMAGE_LEFT)
        take_commands(control);
}

struct control *control_new(struct collect_options *options, struct prompt *prompt,
                            char **symbol_paths)
{
    struct control *control = g_new0(struct control, 1);
    struct debugger *debugger = &control->debugger;
    *debugger = (struct debugger){
        .options = options,
        .terminal = prompt_terminal(prompt),
        .live = live_replay_new(),
        .symbol_paths = g_ptr_array_new_null_terminated(1, g_free, TRUE),
        .phase = PROGRAM_RUNNING,
        .threads = g_array_new(FALSE, FALSE, sizeof(pid_t)),
        .breakpoints = g_ptr_array_new(),
        .stops = g_ptr_array_new_with_free_func((GDestroyNotify)stop_free),
    };
    for (char **path = symbol_paths; path && *path; path++)
        g_ptr_array_add(debugger->symbol_paths, g_strdup(*path));
    /* A program can crash or corrupt memory while it shuts down. */
    live_replay_ignore_shutdown(debugger->live);
    inspection_begin(debugger);
    debugger->code_breaks = code_breaks_new(debugger);
    debugger->event_breaks = event_breaks_new(debugger);
    replay_observe(live_replay_lock(debugger->live),
                   (struct observer){.record = follow_images, .state = control});
    live_replay_unlock(debugger->live);

    int program_input =
        prompt_consumes_input(prompt) ? open("/dev/null", O_RDONLY | O_CLOEXEC) : -1;
    control->prompt = prompt;
    control->doomed = g_hash_table_new(NULL, NULL);
    control->live_consumer = (struct live_consumer){
        live_replay_tap(debugger->live), do_nothing, wants_more, show_end, control,
        {program_input, -1, -1}};
    control->debugger_ops = (struct debugger_ops){take_turn,
                                                  follow_change,
                                                  judge_signal,
                                                  control,
                                                  prompt_is_interactive(prompt),
                                                  objects_modules(debugger->inspection->objects)};
    options->live_consumer = &control->live_consumer;
    options->debugger_ops = &control->debugger_ops;
    options->through_shutdown = true; /* breakpoints must be hit there too */
    options->capture.stacks_releases = true;
    return control;
}

void control_free(struct control *control)
{
    struct debugger *debugger = &control->debugger;
    debugger->debug_control = NULL;
    breakpoints_delete_all(debugger);
    code_breaks_free(debugger->code_breaks);
    event_breaks_free(debugger->event_breaks);
    inspection_end(debugger);
    live_replay_free(debugger->live);
    g_ptr_array_unref(debugger->stops);
    g_ptr_array_unref(debugger->breakpoints);
    g_ptr_array_unref(debugger->symbol_paths);
    g_array_unref(debugger->threads);
    g_hash_table_unref(control->doomed);
    close_fd(&control->live_consumer.program_streams[STDIN_FILENO]);
    g_free(control);
}

bool control_has_begun(const struct control *control)
{
    return control->has_begun;
}

bool control_script_failed(const struct control *control)
{
    return control->script_failed;
}
