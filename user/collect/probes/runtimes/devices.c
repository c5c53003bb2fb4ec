/* Which device and context each thread works on. */
#include "collect/probes/runtimes/runtime.h"

#define CONTEXT_STACK 16

struct context {
    uint32_t ordinal;
    bool is_primary;
};

struct thread {
    bool has_ordinal;
    uint32_t ordinal; /* counts while it has no known context */
    unsigned top;
    uint64_t contexts[CONTEXT_STACK]; /* a stack that wraps around */
};

static struct thread *thread_of(struct device_state *state, const struct call *call)
{
    GHashTable *threads = runtime_state_of(state, call)->threads;
    struct thread *thread = g_hash_table_lookup(threads, GUINT_TO_POINTER(call->thread));
    if (!thread)
        g_hash_table_insert(threads, GUINT_TO_POINTER(call->thread),
                            thread = g_new0(struct thread, 1));
    return thread;
}

static uint64_t *current_context(struct thread *thread)
{
    return &thread->contexts[thread->top % CONTEXT_STACK];
}

static struct context *find_context(struct device_state *state, const struct call *call,
                                    uint64_t handle)
{
    return g_hash_table_lookup(runtime_state_of(state, call)->contexts, (void *)handle);
}

static struct context *add_context(struct device_state *state, const struct call *call,
                                   uint64_t handle, bool is_primary)
{
    struct context *context = g_new(struct context, 1);
    *context = (struct context){call->values[VALUE_ORDINAL], is_primary};
    g_hash_table_insert(runtime_state_of(state, call)->contexts, (void *)handle, context);
    return context;
}

/* A device's name is kept once, so its address stands for the primary context. */
static struct placement primary_of(struct device_state *state, const struct call *call,
                                   uint32_t ordinal)
{
    const struct runtime_row *row = call->probe->detail;
    const char *device = device_state_device(state, row->runtime->family, ordinal);
    return (struct placement){device, (uint64_t)device};
}

struct placement runtime_place(struct device_state *state, const struct call *call)
{
    if (call_has(call, VALUE_ORDINAL))
        return primary_of(state, call, call->values[VALUE_ORDINAL]);

    struct thread *thread = thread_of(state, call);
    const struct context *context = find_context(state, call, *current_context(thread));
    struct placement placement =
        primary_of(state, call, context ? context->ordinal : thread->ordinal);
    if (context && !context->is_primary)
        placement.group = *current_context(thread);
    if (!context && !thread->has_ordinal && device_state_began_late(state))
        device_state_tally(state, NOTE_REMARK,
                           "A thread chose its device before the attach, so %s was assumed",
                           placement.device);
    return placement;
}

struct placement runtime_place_in_context(struct device_state *state, const struct call *call)
{
    const struct context *context = find_context(state, call, call->values[VALUE_HANDLE]);
    return context ? primary_of(state, call, context->ordinal) : runtime_place(state, call);
}

void runtime_set_device(struct device_state *state, const struct call *call)
{
    struct thread *thread = thread_of(state, call);
    if (call_failed(call))
        return;
    thread->has_ordinal = true;
    thread->ordinal = call->values[VALUE_ORDINAL];
    const struct context *context = find_context(state, call, *current_context(thread));
    if (context && context->ordinal != thread->ordinal)
        *current_context(thread) = 0;
}

void runtime_learn_device(struct device_state *state, const struct call *call)
{
    uint64_t current = *current_context(thread_of(state, call));
    uint64_t handle = call->values[VALUE_HANDLE] ?: current;
    if (handle && !call_failed(call) && !find_context(state, call, handle))
        add_context(state, call, handle, true);
    if (handle == current)
        runtime_set_device(state, call);
}

void runtime_reset_device(struct device_state *state, const struct call *call)
{
    if (!call_failed(call))
        device_state_release_group(state, call, LAYER_DEVICE,
                                   (uint64_t)runtime_place(state, call).device);
}

void runtime_create_context(struct device_state *state, const struct call *call)
{
    if (call_failed(call))
        return;
    add_context(state, call, call->values[VALUE_HANDLE], false);
    runtime_push_context(state, call);
}

void runtime_destroy_context(struct device_state *state, const struct call *call)
{
    uint64_t handle = call->values[VALUE_HANDLE];
    const struct context *context = find_context(state, call, handle);
    if (!context || context->is_primary)
        return;
    device_state_release_group(state, call, LAYER_DEVICE, handle);
    g_hash_table_remove(runtime_state_of(state, call)->contexts, (void *)handle);
    if (*current_context(thread_of(state, call)) == handle)
        runtime_pop_context(state, call);
}

/* As far as they were seen. Returns whether the last one has gone. */
static bool count_references(struct device_state *state, const struct call *call, uint32_t ordinal,
                             int change)
{
    GHashTable *table = runtime_state_of(state, call)->primary_references;
    int count = GPOINTER_TO_INT(g_hash_table_lookup(table, GUINT_TO_POINTER(ordinal))) + change;
    g_hash_table_insert(table, GUINT_TO_POINTER(ordinal), GINT_TO_POINTER(MAX(count, 0)));
    return !count;
}

static void release_primary(struct device_state *state, const struct call *call, uint32_t ordinal)
{
    /* After an attach there are references that were never seen. */
    if (count_references(state, call, ordinal, -1) && !device_state_began_late(state))
        device_state_release_group(state, call, LAYER_DEVICE,
                                   primary_of(state, call, ordinal).group);
}

void runtime_retain_primary(struct device_state *state, const struct call *call)
{
    runtime_alias_device(state, call);
    if (!call_failed(call))
        count_references(state, call, call->values[VALUE_ORDINAL], 1);
}

void runtime_release_primary(struct device_state *state, const struct call *call)
{
    release_primary(state, call, call->values[VALUE_ORDINAL]);
}

void runtime_convert_green_context(struct device_state *state, const struct call *call)
{
    const struct context *green = find_context(state, call, call->values[VALUE_SOURCE]);
    if (!green || call_failed(call))
        return;
    uint32_t ordinal = green->ordinal; /* the two handles may be equal */
    add_context(state, call, call->values[VALUE_HANDLE], true)->ordinal = ordinal;
}

void runtime_destroy_green_context(struct device_state *state, const struct call *call)
{
    const struct context *green = find_context(state, call, call->values[VALUE_HANDLE]);
    if (!green)
        return;
    release_primary(state, call, green->ordinal);
    g_hash_table_remove(runtime_state_of(state, call)->contexts,
                        (void *)call->values[VALUE_HANDLE]);
}

void runtime_alias_device(struct device_state *state, const struct call *call)
{
    if (!call_failed(call))
        add_context(state, call, call->values[VALUE_HANDLE], true);
}

void runtime_learn_context(struct device_state *state, const struct call *call)
{
    struct thread *thread = thread_of(state, call);
    uint64_t handle = call->values[VALUE_HANDLE];
    if (handle && !call_failed(call) && thread->has_ordinal && !*current_context(thread))
        add_context(state, call, handle, true)->ordinal = thread->ordinal;
}

void runtime_set_context(struct device_state *state, const struct call *call)
{
    *current_context(thread_of(state, call)) = call->values[VALUE_HANDLE];
}

void runtime_push_context(struct device_state *state, const struct call *call)
{
    thread_of(state, call)->top++;
    runtime_set_context(state, call);
}

void runtime_pop_context(struct device_state *state, const struct call *call)
{
    struct thread *thread = thread_of(state, call);
    *current_context(thread) = 0;
    thread->top--;
}
