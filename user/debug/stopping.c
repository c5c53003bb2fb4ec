#include "debug/stopping.h"

#include <inttypes.h>

#include "base/log.h"
#include "collect/debug_control/debug_control.h"
#include "debug/code_breaks.h"
#include "debug/event_breaks.h"
#include "debug/inspection.h"
#include "process/hold.h"
#include "process/procfs.h"
#include "thread/registers.h"

bool stopping_hold_all(struct debugger *debugger)
{
    g_autoptr(GArray) processes = debug_control_processes(debugger->debug_control);
    g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(pid_t));
    for (guint i = 0; i < processes->len; i++) {
        pid_t pid = g_array_index(processes, struct controlled_process, i).pid;
        g_autoptr(GError) error = NULL;
        if (!hold_process(pid, threads, &error) && procfs_live_thread(pid))
            log_warning("%s", error->message);
    }
    code_breaks_serve(debugger->code_breaks);
    event_breaks_serve(debugger->event_breaks, true);
    return processes->len;
}

/* 0 unless the thread is held. */
static uint64_t next_instruction(pid_t tid)
{
    struct thread_registers registers;
    return THREAD_GET_ALL(tid, &registers) == 0 ? registers.ip : 0;
}

bool stopping_select(struct debugger *debugger, uint32_t image, pid_t tid)
{
    g_autoptr(GArray) processes = debug_control_processes(debugger->debug_control);
    for (guint i = 0; i < processes->len; i++) {
        const struct controlled_process *process =
            &g_array_index(processes, struct controlled_process, i);
        if (process->image != image || (tid && !next_instruction(tid)))
            continue;
        g_autoptr(GArray) threads = procfs_threads(process->pid);
        g_array_set_size(debugger->threads, 0);
        for (guint j = 0; j < threads->len; j++)
            if (next_instruction(g_array_index(threads, pid_t, j)))
                g_array_append_val(debugger->threads, g_array_index(threads, pid_t, j));
        debugger->pid = process->pid;
        debugger->image = image;
        debugger->thread = tid                      ? tid
                           : debugger->threads->len ? g_array_index(debugger->threads, pid_t, 0)
                                                    : process->pid;
        return true;
    }
    return false;
}

/* NULL if the event has no stack. */
static char *locate_event(struct debugger *debugger)
{
    if (debugger->event_stack < STACK_FIRST_ID)
        return NULL;
    OWNED(call_stacks) *stacks = call_stacks_new(inspection_lock(debugger), NULL);
    struct printed_stack printed;
    call_stacks_print_in(stacks, debugger->event_layer, debugger->event_stack, &printed);
    g_autofree char *source =
        g_path_get_basename(*printed.source ? printed.source : printed.module);
    char *place = g_strdup_printf("%s (%s)", printed.function, source);
    printed_stack_clear(&printed);
    live_replay_unlock(debugger->live);
    return place;
}

char *stopping_locate(struct debugger *debugger, uint32_t image, pid_t tid)
{
    uint64_t address = next_instruction(tid);
    char *place = tid == debugger->event_thread ? locate_event(debugger) : NULL;
    if (!place)
        place = code_breaks_describe(debugger->code_breaks, image, address);
    return place ? place
                 : g_strdup(address ? "the recorder, or other code of no file" : "the kernel");
}

static void say_where(struct debugger *debugger)
{
    g_autofree char *place = stopping_locate(debugger, debugger->image, debugger->thread);
    debugger_say(debugger, "  thread %d of process %d, in %s", debugger->thread, debugger->pid,
                 place);
}

bool stopping_show_next(struct debugger *debugger)
{
    while (debugger->debug_control && debugger->stops->len) {
        OWNED(stop) *stop = g_ptr_array_steal_index(debugger->stops, 0);
        struct breakpoint *breakpoint = breakpoint_find(debugger, stop->breakpoint);
        if (!stopping_select(debugger, stop->image, stop->thread))
            continue;
        debugger->phase = PROGRAM_STOPPED;
        debugger->event_thread = stop->is_event ? stop->thread : 0;
        debugger->event_stack = stop->stack;
        debugger->event_layer = stop->layer;
        debugger->event_address = stop->block;
        debugger->event_bytes = stop->bytes;
        if (breakpoint)
            debugger_say(debugger, "%s %u: %s", breakpoint->class->name, breakpoint->number,
                         stop->text);
        else
            debugger_say(debugger, "%s", stop->text);
        say_where(debugger);
        if (stop->ip && stop->ip != next_instruction(stop->thread))
            debugger_say(debugger,
                         "  It has run on since, as it had blocked the signal that stops it.");
        if (breakpoint)
            breakpoint->hits++;
        if (breakpoint && breakpoint->is_once)
            breakpoint_delete(debugger, breakpoint);
        return true;
    }
    return false;
}

/* Keeps to the process that was last looked at, while that lasts. */
static void select_any(struct debugger *debugger)
{
    g_autoptr(GArray) processes = debug_control_processes(debugger->debug_control);
    if (!stopping_select(debugger, debugger->image, 0))
        stopping_select(debugger, g_array_index(processes, struct controlled_process, 0).image, 0);
    debugger->event_thread = 0;
    debugger->event_address = debugger->event_bytes = 0;
    debugger->phase = PROGRAM_STOPPED;
}

void stopping_show_start(struct debugger *debugger)
{
    select_any(debugger);
    if (debugger->options->program) {
        debugger->phase = PROGRAM_UNSTARTED;
        debugger_say(
            debugger,
            "Process %d is ready. Set breakpoints with 'break', then 'run'; 'help' says more.",
            debugger->pid);
    } else {
        debugger_say(debugger,
                     "Process %d is stopped, and only its blocks from now on are known. 'help' "
                     "lists the commands.",
                     debugger->pid);
    }
}

void stopping_show_interruption(struct debugger *debugger)
{
    select_any(debugger);
    fputc('\n', debugger_output(debugger)); /* after the terminal's ^C */
    debugger_say(debugger, "Interrupted");
    say_where(debugger);
}

bool debugger_let_go(struct debugger *debugger, GError **error)
{
    if (!debug_control_hand_off(debugger->debug_control,
                                &(struct controlled_process){debugger->image, debugger->pid},
                                error))
        return false;
    code_breaks_disarm(debugger->code_breaks);
    return true;
}

bool debugger_take_back(struct debugger *debugger, GError **error)
{
    bool has_run;
    uint32_t image = debugger->image;
    if (!debug_control_take_back(debugger->debug_control, &has_run, error)) {
        /* Other processes may be left; if not, the recording ends. */
        debugger->phase = PROGRAM_RUNNING;
        return false;
    }
    if (!has_run) {
        code_breaks_rearm(debugger->code_breaks);
        return true;
    }
    for (guint i = debugger->stops->len; i-- > 0;)
        if (((struct stop *)debugger->stops->pdata[i])->image == image)
            g_ptr_array_remove_index(debugger->stops, i);
    stopping_hold_all(debugger);
    g_autoptr(GArray) processes = debug_control_processes(debugger->debug_control);
    for (guint i = 0; i < processes->len; i++)
        if (g_array_index(processes, struct controlled_process, i).pid == debugger->pid)
            debugger->image = g_array_index(processes, struct controlled_process, i).image;
    if (!stopping_select(debugger, debugger->image, debugger->thread))
        stopping_select(debugger, debugger->image, 0);
    debugger->event_thread = 0;
    debugger->phase = PROGRAM_STOPPED;
    debugger_say(
        debugger, "%s",
        debugger->image == image
            ? "The process has run meanwhile. What it allocated and released then is not known."
            : "The process has made threads or processes, or called exec, so its blocks are "
              "counted anew from here.");
    say_where(debugger);
    return true;
}
