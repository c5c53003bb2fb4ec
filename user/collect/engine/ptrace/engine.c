/* A recorder inside the process, put there with ptrace. It needs no privileges. */
#include "collect/engine/engine.h"

#include "base/units.h"
#include "collect/engine/ptrace/code_area.h"
#include "collect/engine/ptrace/doorbell.h"
#include "collect/engine/ptrace/hook_plan.h"
#include "collect/engine/ptrace/recorder_instance.h"
#include "collect/engine/ptrace/trapper.h"
#include "process/recorder_blob.h"
#include "process/rights.h"

#define DEFAULT_RING_SIZE (2 * MIB)

struct ptrace_engine {
    struct engine engine;
    const struct engine_context *context;
    struct recorder_context recorder_context;
    struct tick_clock clock;
};

/* Hooks that an earlier attach left are live again only if they mean the same. */
static uint64_t identify_recorder(const struct probe_table *table)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(sum, blob_get().bytes, (gssize)blob_get().size);
    for (unsigned i = 0; i < table->count; i++) {
        g_checksum_update(sum, (const uint8_t *)&table->probes[i].row, sizeof table->probes[i].row);
        g_checksum_update(sum, (const uint8_t *)(table->probes[i].symbol ?: ""), -1);
    }
    uint64_t digest[4];
    g_checksum_get_digest(sum, (uint8_t *)digest, &(gsize){sizeof digest});
    return digest[0] | 1;
}

static struct engine *new_engine(const struct engine_context *context, bool records)
{
    const struct collect_options *options = context->options;
    struct ptrace_engine *engine = g_new0(struct ptrace_engine, 1);
    engine->engine.class = &PTRACE_ENGINE;
    engine->context = context;
    engine->recorder_context = (struct recorder_context){
        .setup = {.records = records,
                  .table = context->table,
                  .settings = options->capture,
                  .recorder_id = identify_recorder(context->table),
                  .ring_size = options->buffer_size ? options->buffer_size : DEFAULT_RING_SIZE,
                  .uses_shared_clock = !ticks_are_synchronised(),
                  .clock = &engine->clock},
        .options = options,
        .landing_room = options->probes ? USER_STACK_WORDS * sizeof(uint64_t) : 0,
        .plans = module_table_new((GDestroyNotify)hook_plan_free),
        .landings = module_table_new(g_free),
    };
    tick_clock_start(&engine->clock);
    return &engine->engine;
}

static struct engine *open_engine(const struct engine_context *context, GError **error)
{
    return trapper_check_options(context->options, error) ? new_engine(context, true) : NULL;
}

static struct engine *open_for_control(const struct engine_context *context)
{
    return new_engine(context, false);
}

static void start(struct engine *base)
{
    struct ptrace_engine *engine = (struct ptrace_engine *)base;
    engine->recorder_context.setup.recording = engine->context->recording;
    engine->recorder_context.setup.settings.sample_cost =
        tick_clock_ticks_in(&engine->clock, NS_PER_SECOND / SAMPLE_REFILL_RATE);
    engine->recorder_context.notes = engine->context->notes;
}

static void conclude(struct engine *base)
{
    const struct recorder_context *shared = &((struct ptrace_engine *)base)->recorder_context;
    if (shared->options->allocated_by && !shared->has_found_allocating_function)
        notes_add(shared->notes, NOTE_GAP, 0,
                  "--allocated-by: no function %s was found. It may be misspelt, inlined or "
                  "stripped; nm lists the names.",
                  shared->options->allocated_by);
}

static void free_engine(struct engine *base)
{
    struct ptrace_engine *engine = (struct ptrace_engine *)base;
    g_clear_pointer(&engine->recorder_context.setup.doorbell, doorbell_stop);
    module_table_free(engine->recorder_context.plans);
    module_table_free(engine->recorder_context.landings);
    g_free(engine);
}

static bool place_probes(struct engine *base, struct tracee *tracee, GError **error)
{
    struct ptrace_engine *engine = (struct ptrace_engine *)base;
    struct channel_setup *setup = &engine->recorder_context.setup;
    if (!tracee->recorder_instance)
        tracee->recorder_instance = g_new0(struct recorder_instance, 1);
    if (!setup->doorbell && !(setup->doorbell = doorbell_start(setup->recording, error)))
        return false;
    if (recorder_instance_update(tracee->recorder_instance, &engine->recorder_context, tracee,
                                 error))
        return true;
    /* Any step may then have failed, for a reason that would mislead. */
    if (procfs_is_dying(tracee->pid)) {
        g_clear_error(error);
        return failure(error, "process %d has ended", tracee->pid);
    }
    g_prefix_error(error, "cannot hook %s: ", tracee->name);
    return false;
}

static void remove_tracee(struct engine *base, struct tracee *tracee)
{
    struct ptrace_engine *engine = (struct ptrace_engine *)base;
    g_autofree struct recorder_instance *instance = g_steal_pointer(&tracee->recorder_instance);
    if (!instance)
        return;
    const struct recorder_process *process = instance->ranges ? instance->channel->process : NULL;
    if (process && process->is_sandboxed)
        notes_add(
            engine->context->notes, NOTE_REMARK, tracee->id,
            "%s has a seccomp filter, under which its mappings of shared-memory files are "
            "not seen, nor Python frames, nor what calls to accelerators keep outside the stack.",
            tracee->name);
    if (process && process->uses_shared_clock)
        notes_add(engine->context->notes, NOTE_REMARK, tracee->id,
                  "%s cannot use the time-stamp counter. The order of events is exact, but times "
                  "are good to 5 ms only, and ALLOCATION TIME means nothing.",
                  tracee->name);
    recorder_instance_clear(instance, tracee);
}

static void add_thread(struct engine *base, struct tracee *tracee, const struct new_thread *thread)
{
    struct ptrace_engine *engine = (struct ptrace_engine *)base;
    g_autoptr(GError) error = NULL;
    /* The child of vfork may use its parent's slot, as the parent waits for it. */
    if (!thread->is_vforked &&
        !recorder_instance_add_thread(tracee->recorder_instance, tracee, thread->tid, &error) &&
        !procfs_is_dying(tracee->pid) && tracee_exists(tracee))
        notes_add(engine->context->notes, NOTE_GAP, tracee->id, "A thread of %s is not traced: %s.",
                  tracee->name, error->message);
}

static void remove_thread(struct tracee *tracee, pid_t tid)
{
    recorder_instance_remove_thread(tracee->recorder_instance, tid);
}

static void spare_child(const struct tracee *parent, pid_t child)
{
    if (parent->recorder_instance && parent->recorder_instance->channel)
        recorder_instance_spare_child(parent->recorder_instance, child);
}

static bool repeat_exec(const struct tracee *tracee)
{
    g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_array_append_val(threads, tracee->pid);
    OWNED(injection) *injection = injection_new(tracee, threads);
    return injection_repeat_exec(injection, NULL);
}

static struct own_memory measure(const struct tracee *tracee)
{
    const struct recorder_instance *instance = tracee->recorder_instance;
    struct own_memory own = {0};
    if (!instance || !instance->channel)
        return own;
    /* A filter that was installed without libc has passed unseen. */
    if (thread_is_sandboxed(tracee->anchor))
        instance->channel->process->is_sandboxed = true;
    own.shared = channel_resident_bytes(instance->channel);
    for (guint i = 0; i < tracee->own_areas->len; i++) {
        const struct code_area *area = &g_array_index(tracee->own_areas, struct code_area, i);
        own.anonymous += area->end - area->start;
    }
    return own;
}

static bool check(GPtrArray *findings, GError **error)
{
    if (!rights_check_launch(error))
        return false;
    g_autoptr(GError) refusal = NULL;
    g_ptr_array_add(findings, rights_check_attach(&refusal)
                                  ? g_strdup("attaching with -p: yes")
                                  : g_strconcat("attaching with -p: no: ", refusal->message, NULL));
    if (!ticks_are_synchronised())
        g_ptr_array_add(findings,
                        g_strdup("time-stamp counter: unsteady, so times are good to 5 ms"));
    g_ptr_array_add(findings, g_strdup("ioctls: seen in libc"));
    return true;
}

const struct engine_class PTRACE_ENGINE = {
    .name = "ptrace",
    .outlives_anchor = true,
    .has_recorder = true,
    .open_for_control = open_for_control,
    .repeat_exec = repeat_exec,
    .check = check,
    .open = open_engine,
    .start = start,
    .conclude = conclude,
    .free = free_engine,
    .place_probes = place_probes,
    .remove_tracee = remove_tracee,
    .add_thread = add_thread,
    .remove_thread = remove_thread,
    .spare_child = spare_child,
    .measure = measure,
};
