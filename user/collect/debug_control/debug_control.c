#include "collect/debug_control/debug_control.h"

#include <string.h>

#include "collect/debug_control/gdb_handoff.h"
#include "collect/engine/ptrace/doorbell.h"
#include "collect/engine/ptrace/recorder_instance.h"
#include "collect/supervisor/supervisor.h"
#include "collect/watch/watcher.h"

struct steering {
    const struct engine_context *context;
    struct tracer *tracer;
    struct supervisor *supervisor;
    struct halt_conditions conditions;
    bool has_conditions;
    /* While a process is lent. */
    struct loan *loan;
    struct image *lent;
    uint32_t owner;
};

struct steering *steering_new(const struct engine_context *context, struct tracer *tracer,
                              struct supervisor *supervisor)
{
    struct steering *steering = g_new(struct steering, 1);
    *steering = (struct steering){.context = context, .tracer = tracer, .supervisor = supervisor};
    return steering;
}

void steering_free(struct steering *steering)
{
    g_free(steering);
}

static struct image *find_image(const struct steering *steering, uint32_t id)
{
    const GPtrArray *images = tracer_images(steering->tracer);
    for (guint i = 0; i < images->len; i++)
        if (((struct image *)images->pdata[i])->id == id)
            return images->pdata[i];
    return NULL;
}

static struct recorder_process *recorder_of(const struct image *image)
{
    return image->installation->channel->process;
}

static void publish_conditions(const struct steering *steering, struct recorder_process *process)
{
    process->halts.conditions = steering->conditions;
    __atomic_store_n(&process->may_halt, steering->has_conditions, __ATOMIC_SEQ_CST);
}

void steering_tell_change(struct steering *steering)
{
    if (!steering)
        return;
    const GPtrArray *images = tracer_images(steering->tracer);
    for (guint i = 0; i < images->len; i++)
        publish_conditions(steering, recorder_of(images->pdata[i]));
    const struct pilot *pilot = steering->context->options->pilot;
    pilot->changed(pilot->state, steering);
}

GArray *steering_processes(const struct steering *steering)
{
    GArray *processes = g_array_new(FALSE, FALSE, sizeof(struct steered_process));
    const GPtrArray *images = tracer_images(steering->tracer);
    for (guint i = 0; i < images->len; i++) {
        const struct image *image = images->pdata[i];
        struct steered_process process = {image->id, image->pid};
        g_array_append_val(processes, process);
    }
    return processes;
}

GArray *steering_code(const struct steering *steering, uint32_t image)
{
    GArray *code = g_array_new(FALSE, FALSE, sizeof(struct loaded_code));
    const GArray *ranges = find_image(steering, image)->code;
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

GArray *steering_halted(const struct steering *steering)
{
    GArray *halted = g_array_new(FALSE, FALSE, sizeof(struct halted_thread));
    const GPtrArray *images = tracer_images(steering->tracer);
    for (guint i = 0; i < images->len; i++) {
        const struct image *image = images->pdata[i];
        GHashTableIter slots;
        g_hash_table_iter_init(&slots, image->installation->slots);
        for (struct slot *slot; g_hash_table_iter_next(&slots, NULL, (void **)&slot);) {
            if (!__atomic_load_n(&slot->thread->is_halted, __ATOMIC_SEQ_CST))
                continue;
            struct halted_thread thread = {image->id, slot->tid,
                                           slot->thread->halt_stack ? slot->thread->halt_block : 0};
            g_array_append_val(halted, thread);
        }
    }
    return halted;
}

void steering_set_halts(struct steering *steering, const struct halt_conditions *conditions)
{
    steering->has_conditions = conditions;
    if (conditions)
        steering->conditions = *conditions;
    const GPtrArray *images = tracer_images(steering->tracer);
    for (guint i = 0; i < images->len; i++) {
        struct recorder_process *process = recorder_of(images->pdata[i]);
        process->halts.allowance = 0;
        memset(process->halts.passed_stacks, 0, sizeof process->halts.passed_stacks);
        publish_conditions(steering, process);
    }
}

uint64_t steering_allocated(const struct steering *steering, uint32_t image)
{
    return __atomic_load_n(&recorder_of(find_image(steering, image))->halts.allocated,
                           __ATOMIC_SEQ_CST);
}

void steering_set_allowance(struct steering *steering, uint32_t image, uint64_t allowance)
{
    __atomic_store_n(&recorder_of(find_image(steering, image))->halts.allowance, allowance,
                     __ATOMIC_SEQ_CST);
}

void steering_release(struct steering *steering, const struct halted_thread *thread,
                      bool passes_stack)
{
    const struct image *image = find_image(steering, thread->image);
    const struct slot *slot =
        g_hash_table_lookup(image->installation->slots, GINT_TO_POINTER(thread->tid));
    uint64_t stack = __atomic_load_n(&slot->thread->halt_stack, __ATOMIC_RELAXED);
    if (passes_stack)
        recorder_of(image)->halts.passed_stacks[stack % PASSED_STACKS] = stack;
    __atomic_store_n(&slot->thread->is_halted, false, __ATOMIC_SEQ_CST);
    futex_wake(&slot->thread->is_halted);
}

bool steering_watch(struct steering *steering, uint32_t image, const struct watch_order *order,
                    GError **error)
{
    return watcher_take_order(steering->context->watcher, find_image(steering, image), order,
                              error);
}

void steering_unwatch(struct steering *steering, uint32_t image, const void *state)
{
    watcher_cancel_order(steering->context->watcher, find_image(steering, image), state);
}

void steering_excuse_unstarted(struct steering *steering, uint32_t image)
{
    find_image(steering, image)->has_allocator = true;
}

void steering_catch_up(struct steering *steering)
{
    /* Twice, as an event whose stamp is a little ahead of our clock is left for the next round. */
    recording_catch_up(steering->context->recording);
    recording_catch_up(steering->context->recording);
}

void steering_await_names(struct steering *steering)
{
    recording_await_names(steering->context->recording);
}

bool steering_lend(struct steering *steering, const struct steered_process *process, GError **error)
{
    steering->loan = loan_begin(process->pid, error);
    if (!steering->loan)
        return false;
    /* As if memtrace had died: new threads would get no slots, and libraries no answer. */
    steering->lent = find_image(steering, process->image);
    steering->owner = __atomic_exchange_n(&recorder_of(steering->lent)->owner, 0, __ATOMIC_SEQ_CST);
    return true;
}

bool steering_take_back(struct steering *steering, bool *has_run, GError **error)
{
    struct image *image = g_steal_pointer(&steering->lent);
    pid_t pid = image->pid;
    struct loan_outcome outcome;
    bool is_back = loan_end(g_steal_pointer(&steering->loan), &outcome, error);
    bool is_same = is_back && !outcome.has_grown && image_exists(image);
    /* A thread that loops can be stopped again just where it was. */
    outcome.has_run |=
        __atomic_exchange_n(&recorder_of(image)->has_run_unowned, 0, __ATOMIC_SEQ_CST);
    *has_run = outcome.has_run;
    if (is_same)
        __atomic_store_n(&recorder_of(image)->owner, steering->owner, __ATOMIC_SEQ_CST);
    if (outcome.has_run)
        notes_add(steering->context->notes, NOTE_GAP, image->id,
                  "%s ran under another debugger, and nothing was recorded meanwhile.",
                  image->name);
    supervisor_drop_lost(steering->supervisor, image, !is_same);
    if (is_same)
        tracer_rescan(steering->tracer, image, true);
    else if (is_back)
        is_back = supervisor_attach(steering->supervisor, pid, error);
    if (is_back)
        kill(pid, SIGCONT);
    steering_tell_change(steering);
    return is_back;
}
