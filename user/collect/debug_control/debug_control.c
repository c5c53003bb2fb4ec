#include "collect/debug_control/debug_control.h"

#include <string.h>

#include "collect/debug_control/gdb_handoff.h"
#include "collect/engine/ptrace/doorbell.h"
#include "collect/engine/ptrace/recorder_instance.h"
#include "collect/supervisor/supervisor.h"
#include "collect/watch/watcher.h"

struct debug_control {
    const struct engine_context *context;
    struct tracer *tracer;
    struct supervisor *supervisor;
    struct halt_conditions conditions;
    bool has_conditions;
    /* While a process is lent. */
    struct gdb_handoff *gdb_handoff;
    struct tracee *handed_off;
    uint32_t owner;
};

struct debug_control *debug_control_new(const struct engine_context *context, struct tracer *tracer,
                                        struct supervisor *supervisor)
{
    struct debug_control *debug_control = g_new(struct debug_control, 1);
    *debug_control =
        (struct debug_control){.context = context, .tracer = tracer, .supervisor = supervisor};
    return debug_control;
}

void debug_control_free(struct debug_control *debug_control)
{
    g_free(debug_control);
}

static struct tracee *find_tracee(const struct debug_control *debug_control, uint32_t id)
{
    const GPtrArray *tracees = tracer_tracees(debug_control->tracer);
    for (guint i = 0; i < tracees->len; i++)
        if (((struct tracee *)tracees->pdata[i])->id == id)
            return tracees->pdata[i];
    return NULL;
}

static struct recorder_process *recorder_of(const struct tracee *tracee)
{
    return tracee->recorder_instance->channel->process;
}

static void publish_conditions(const struct debug_control *debug_control,
                               struct recorder_process *process)
{
    process->halts.conditions = debug_control->conditions;
    __atomic_store_n(&process->may_halt, debug_control->has_conditions, __ATOMIC_SEQ_CST);
}

void debug_control_tell_change(struct debug_control *debug_control)
{
    if (!debug_control)
        return;
    const GPtrArray *tracees = tracer_tracees(debug_control->tracer);
    for (guint i = 0; i < tracees->len; i++)
        publish_conditions(debug_control, recorder_of(tracees->pdata[i]));
    const struct debugger_ops *debugger_ops = debug_control->context->options->debugger_ops;
    debugger_ops->changed(debugger_ops->state, debug_control);
}

GArray *debug_control_processes(const struct debug_control *debug_control)
{
    GArray *processes = g_array_new(FALSE, FALSE, sizeof(struct controlled_process));
    const GPtrArray *tracees = tracer_tracees(debug_control->tracer);
    for (guint i = 0; i < tracees->len; i++) {
        const struct tracee *tracee = tracees->pdata[i];
        struct controlled_process process = {tracee->id, tracee->pid};
        g_array_append_val(processes, process);
    }
    return processes;
}

GArray *debug_control_code(const struct debug_control *debug_control, uint32_t image)
{
    GArray *code = g_array_new(FALSE, FALSE, sizeof(struct loaded_code));
    const GArray *ranges = find_tracee(debug_control, image)->code;
    for (guint i = 0; i < ranges->len; i++) {
        const struct code_range *range = &g_array_index(ranges, struct code_range, i);
        if (!range->module)
            continue;
        struct loaded_code loaded = {range->start, range->end, range->bias, range->module->file,
                                     range->module->root_fd};
        g_array_append_val(code, loaded);
    }
    return code;
}

GArray *debug_control_halted(const struct debug_control *debug_control)
{
    GArray *halted = g_array_new(FALSE, FALSE, sizeof(struct halted_thread));
    const GPtrArray *tracees = tracer_tracees(debug_control->tracer);
    for (guint i = 0; i < tracees->len; i++) {
        const struct tracee *tracee = tracees->pdata[i];
        GHashTableIter slots;
        g_hash_table_iter_init(&slots, tracee->recorder_instance->slots);
        for (struct thread_slot *slot; g_hash_table_iter_next(&slots, NULL, (void **)&slot);) {
            if (!__atomic_load_n(&slot->thread->is_halted, __ATOMIC_SEQ_CST))
                continue;
            struct halted_thread thread = {tracee->id, slot->tid,
                                           slot->thread->halt_stack ? slot->thread->halt_block : 0};
            g_array_append_val(halted, thread);
        }
    }
    return halted;
}

void debug_control_set_halts(struct debug_control *debug_control,
                             const struct halt_conditions *conditions)
{
    debug_control->has_conditions = conditions;
    if (conditions)
        debug_control->conditions = *conditions;
    const GPtrArray *tracees = tracer_tracees(debug_control->tracer);
    for (guint i = 0; i < tracees->len; i++) {
        struct recorder_process *process = recorder_of(tracees->pdata[i]);
        process->halts.allowance = 0;
        memset(process->halts.passed_stacks, 0, sizeof process->halts.passed_stacks);
        publish_conditions(debug_control, process);
    }
}

uint64_t debug_control_allocated(const struct debug_control *debug_control, uint32_t image)
{
    return __atomic_load_n(&recorder_of(find_tracee(debug_control, image))->halts.allocated,
                           __ATOMIC_SEQ_CST);
}

void debug_control_set_allowance(struct debug_control *debug_control, uint32_t image,
                                 uint64_t allowance)
{
    __atomic_store_n(&recorder_of(find_tracee(debug_control, image))->halts.allowance, allowance,
                     __ATOMIC_SEQ_CST);
}

void debug_control_release(struct debug_control *debug_control, const struct halted_thread *thread,
                           bool passes_stack)
{
    const struct tracee *tracee = find_tracee(debug_control, thread->image);
    const struct thread_slot *slot =
        g_hash_table_lookup(tracee->recorder_instance->slots, GINT_TO_POINTER(thread->tid));
    uint64_t stack = __atomic_load_n(&slot->thread->halt_stack, __ATOMIC_RELAXED);
    if (passes_stack)
        recorder_of(tracee)->halts.passed_stacks[stack % PASSED_STACKS] = stack;
    __atomic_store_n(&slot->thread->is_halted, false, __ATOMIC_SEQ_CST);
    futex_wake(&slot->thread->is_halted);
}

bool debug_control_watch(struct debug_control *debug_control, uint32_t image,
                         const struct watch_order *order, GError **error)
{
    return watcher_take_order(debug_control->context->watcher, find_tracee(debug_control, image),
                              order, error);
}

void debug_control_unwatch(struct debug_control *debug_control, uint32_t image, const void *state)
{
    watcher_cancel_order(debug_control->context->watcher, find_tracee(debug_control, image), state);
}

void debug_control_excuse_unstarted(struct debug_control *debug_control, uint32_t image)
{
    find_tracee(debug_control, image)->has_allocator = true;
}

void debug_control_catch_up(struct debug_control *debug_control)
{
    /* Twice, as an event whose stamp is a little ahead of our clock is left for the next round. */
    recording_catch_up(debug_control->context->recording);
    recording_catch_up(debug_control->context->recording);
}

void debug_control_await_names(struct debug_control *debug_control)
{
    recording_await_names(debug_control->context->recording);
}

bool debug_control_hand_off(struct debug_control *debug_control,
                            const struct controlled_process *process, GError **error)
{
    debug_control->gdb_handoff = gdb_handoff_begin(process->pid, error);
    if (!debug_control->gdb_handoff)
        return false;
    /* As if memtrace had died: new threads would get no slots, and libraries no answer. */
    debug_control->handed_off = find_tracee(debug_control, process->image);
    debug_control->owner =
        __atomic_exchange_n(&recorder_of(debug_control->handed_off)->owner, 0, __ATOMIC_SEQ_CST);
    return true;
}

bool debug_control_take_back(struct debug_control *debug_control, bool *has_run, GError **error)
{
    struct tracee *tracee = g_steal_pointer(&debug_control->handed_off);
    pid_t pid = tracee->pid;
    struct gdb_handoff_outcome outcome;
    bool is_back = gdb_handoff_end(g_steal_pointer(&debug_control->gdb_handoff), &outcome, error);
    bool is_same = is_back && !outcome.has_grown && tracee_exists(tracee);
    /* A thread that loops can be stopped again just where it was. */
    outcome.has_run |=
        __atomic_exchange_n(&recorder_of(tracee)->has_run_unowned, 0, __ATOMIC_SEQ_CST);
    *has_run = outcome.has_run;
    if (is_same)
        __atomic_store_n(&recorder_of(tracee)->owner, debug_control->owner, __ATOMIC_SEQ_CST);
    if (outcome.has_run)
        notes_add(debug_control->context->notes, NOTE_GAP, tracee->id,
                  "%s ran under another debugger, and nothing was recorded meanwhile.",
                  tracee->name);
    supervisor_drop_lost(debug_control->supervisor, tracee, !is_same);
    if (is_same)
        tracer_rescan(debug_control->tracer, tracee, true);
    else if (is_back)
        is_back = supervisor_attach(debug_control->supervisor, pid, error);
    if (is_back)
        kill(pid, SIGCONT);
    debug_control_tell_change(debug_control);
    return is_back;
}
