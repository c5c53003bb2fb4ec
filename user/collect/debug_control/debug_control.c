#include "collect/debug_control/debug_control.h"

#include "collect/debug_control/gdb_handoff.h"
#include "collect/snapshots/snapshotter.h"
#include "collect/supervisor/supervisor.h"
#include "collect/watch/watcher.h"

struct debug_control {
    const struct engine_context *context;
    struct tracer *tracer;
    struct supervisor *supervisor;
    struct halt_conditions conditions;
    bool has_conditions;
    /* While a process is handed off. */
    struct gdb_handoff *gdb_handoff;
    struct tracee *handed_off;
    uint32_t owner;
};

struct debug_control *debug_control_new(const struct engine_context *context, struct tracer *tracer,
                                        struct supervisor *supervisor)
{
    struct debug_control *control = g_new(struct debug_control, 1);
    *control =
        (struct debug_control){.context = context, .tracer = tracer, .supervisor = supervisor};
    return control;
}

void debug_control_free(struct debug_control *control)
{
    g_free(control);
}

static struct tracee *find_tracee(const struct debug_control *control, uint32_t id)
{
    const GPtrArray *tracees = tracer_tracees(control->tracer);
    for (guint i = 0; i < tracees->len; i++)
        if (((struct tracee *)tracees->pdata[i])->id == id)
            return tracees->pdata[i];
    return NULL;
}

static void publish_conditions(const struct debug_control *control, bool are_new)
{
    const GPtrArray *tracees = tracer_tracees(control->tracer);
    for (guint i = 0; i < tracees->len; i++)
        halts_set(tracees->pdata[i], control->has_conditions ? &control->conditions : NULL,
                  are_new);
}

void debug_control_tell_change(struct debug_control *control)
{
    publish_conditions(control, false);
    const struct debugger_ops *ops = control->context->options->debugger_ops;
    ops->changed(ops->state, control);
}

GArray *debug_control_processes(const struct debug_control *control)
{
    GArray *processes = g_array_new(FALSE, FALSE, sizeof(struct controlled_process));
    const GPtrArray *tracees = tracer_tracees(control->tracer);
    for (guint i = 0; i < tracees->len; i++) {
        const struct tracee *tracee = tracees->pdata[i];
        struct controlled_process process = {tracee->id, tracee->pid};
        g_array_append_val(processes, process);
    }
    return processes;
}

GArray *debug_control_code(const struct debug_control *control, uint32_t image)
{
    return g_array_copy(find_tracee(control, image)->code);
}

GArray *debug_control_halted(const struct debug_control *control)
{
    GArray *halted = g_array_new(FALSE, FALSE, sizeof(struct halted_thread));
    const GPtrArray *tracees = tracer_tracees(control->tracer);
    for (guint i = 0; i < tracees->len; i++)
        halts_list(tracees->pdata[i], halted);
    return halted;
}

void debug_control_set_halts(struct debug_control *control,
                             const struct halt_conditions *conditions)
{
    control->has_conditions = conditions;
    if (conditions)
        control->conditions = *conditions;
    publish_conditions(control, true);
}

uint64_t debug_control_allocated(const struct debug_control *control, uint32_t image)
{
    return halts_allocated(find_tracee(control, image));
}

void debug_control_set_allowance(struct debug_control *control, uint32_t image, uint64_t allowance)
{
    halts_set_allowance(find_tracee(control, image), allowance);
}

void debug_control_release(struct debug_control *control, const struct halted_thread *thread,
                           bool passes_stack)
{
    halts_release(find_tracee(control, thread->image), thread->tid, passes_stack);
}

bool debug_control_watch(struct debug_control *control, uint32_t image,
                         const struct watch_order *order, GError **error)
{
    return watcher_take_order(control->context->watcher, find_tracee(control, image), order, error);
}

void debug_control_unwatch(struct debug_control *control, uint32_t image, const void *state)
{
    watcher_cancel_order(control->context->watcher, find_tracee(control, image), state);
}

struct kept_snapshot *debug_control_snapshot(struct debug_control *control, uint32_t image,
                                             GError **error)
{
    return snapshotter_take_now(control->context->snapshotter, find_tracee(control, image), error);
}

void debug_control_excuse_unstarted(struct debug_control *control, uint32_t image)
{
    find_tracee(control, image)->has_allocator = true;
}

void debug_control_catch_up(struct debug_control *control)
{
    /* Twice, as an event whose stamp is a little ahead of our clock is left for the next round. */
    recording_catch_up(control->context->recording);
    recording_catch_up(control->context->recording);
}

void debug_control_await_names(struct debug_control *control)
{
    recording_await_names(control->context->recording);
}

bool debug_control_hand_off(struct debug_control *control, const struct controlled_process *process,
                            GError **error)
{
    control->gdb_handoff = gdb_handoff_begin(process->pid, error);
    if (!control->gdb_handoff)
        return false;
    /* As if memtrace had died: new threads would get no slots, and libraries no answer. */
    control->handed_off = find_tracee(control, process->image);
    control->owner = halts_disown(control->handed_off);
    return true;
}

bool debug_control_take_back(struct debug_control *control, bool *has_run, GError **error)
{
    struct tracee *tracee = g_steal_pointer(&control->handed_off);
    pid_t pid = tracee->pid;
    struct gdb_handoff_outcome outcome;
    bool is_back = gdb_handoff_end(g_steal_pointer(&control->gdb_handoff), &outcome, error);
    bool is_same = is_back && !outcome.has_grown && tracee_exists(tracee);
    /* A thread that loops can be stopped again just where it was. */
    outcome.has_run |= halts_reclaim(tracee, is_same ? control->owner : 0);
    *has_run = outcome.has_run;
    if (outcome.has_run)
        notes_add(control->context->notes, NOTE_GAP, tracee->id,
                  "%s ran under another debugger, and nothing was recorded meanwhile.",
                  tracee->name);
    supervisor_drop_lost(control->supervisor, tracee, !is_same);
    if (is_same)
        tracer_rescan(control->tracer, tracee, true);
    else if (is_back)
        is_back = supervisor_attach(control->supervisor, pid, error);
    if (is_back)
        kill(pid, SIGCONT);
    debug_control_tell_change(control);
    return is_back;
}
