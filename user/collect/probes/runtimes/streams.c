/*
 * Stream-ordered allocation: where the memory of a pool or a stream lies, and which streams are
 * being captured into a graph, where an allocation only adds a node.
 */
#include "collect/probes/runtimes/streams.h"

#define STREAM_LEGACY 1
#define STREAM_PER_THREAD 2
#define OF_THREAD (UINT64_C(1) << 63) /* no handle has this bit */

enum location_type {
    LOCATION_DEVICE = 1,
    LOCATION_HOST = 2,
    LOCATION_HOST_NUMA_CURRENT = 4,
};

#define ALLOCATION_MANAGED 2
#define NODE_ALLOCATES 10

struct pool {
    const char *device; /* NULL if it has no location */
    bool is_managed;
};

/*
 * A null stream is the legacy one or the thread's own, by the function's suffix. The legacy one
 * cannot be captured, nor used while the thread's own is.
 */
static void *stream_of(const struct call *call)
{
    uint64_t handle = call->values[VALUE_STREAM];
    return (void *)(!handle || handle == STREAM_PER_THREAD ? OF_THREAD | call->thread : handle);
}

static const char *device_of_stream(struct device_state *state, const struct call *call)
{
    const char *device =
        g_hash_table_lookup(runtime_state_of(state, call)->streams, stream_of(call));
    if (device)
        return device;
    device = runtime_place(state, call).device;
    if (call->values[VALUE_STREAM] > MAX(STREAM_LEGACY, STREAM_PER_THREAD) &&
        device_state_began_late(state))
        device_state_tally(state, NOTE_REMARK,
                           "A stream was created before the attach, so %s was assumed", device);
    return device;
}

void streams_create(struct device_state *state, const struct call *call)
{
    if (!call_failed(call))
        g_hash_table_insert(runtime_state_of(state, call)->streams, stream_of(call),
                            (void *)runtime_place_in_context(state, call).device);
}

void streams_destroy(struct device_state *state, const struct call *call)
{
    streams_end_capture(state, call);
    g_hash_table_remove(runtime_state_of(state, call)->captures, stream_of(call));
    g_hash_table_remove(runtime_state_of(state, call)->streams, stream_of(call));
}

void runtime_create_pool(struct device_state *state, const struct call *call)
{
    if (call_failed(call))
        return;
    uint32_t location = call_has(call, VALUE_PLACE) ? call->values[VALUE_PLACE] : LOCATION_DEVICE;
    struct pool pool = {.is_managed = (uint32_t)call->values[VALUE_TYPE] == ALLOCATION_MANAGED};
    if (location == LOCATION_DEVICE)
        pool.device = runtime_place(state, call).device;
    else if (location >= LOCATION_HOST && location <= LOCATION_HOST_NUMA_CURRENT)
        pool.device = HOST_DEVICE;
    g_hash_table_insert(runtime_state_of(state, call)->pools, (void *)call->values[VALUE_HANDLE],
                        g_memdup2(&pool, sizeof pool));
}

void streams_add_node(struct device_state *state, const struct call *call)
{
    if (!call_failed(call) &&
        (!call_has(call, VALUE_TYPE) || call->values[VALUE_TYPE] == NODE_ALLOCATES))
        device_state_tally(state, NOTE_GAP, "The memory of a graph's allocation node was left out");
}

void streams_allocate(struct device_state *state, const struct call *call)
{
    const struct runtime_state *runtime = runtime_state_of(state, call);
    if (g_hash_table_contains(runtime->captures, stream_of(call))) {
        streams_add_node(state, call);
        return;
    }
    const struct pool *pool =
        g_hash_table_lookup(runtime->pools, (void *)call->values[VALUE_HANDLE]);
    struct held_block block = {
        .layer = LAYER_DEVICE,
        .device = pool && pool->device ? pool->device : device_of_stream(state, call),
        .address = call->values[VALUE_ADDRESS],
        .size = call->values[VALUE_SIZE],
        .flags = pool && pool->is_managed ? BLOCK_MANAGED : 0,
    };
    device_state_allocate(state, call, &block);
}

void streams_begin_capture(struct device_state *state, const struct call *call)
{
    if (!call_failed(call))
        g_hash_table_insert(runtime_state_of(state, call)->captures, stream_of(call),
                            stream_of(call));
}

static gboolean began_in(G_GNUC_UNUSED void *member, void *origin, void *stream)
{
    return origin == stream;
}

void streams_end_capture(struct device_state *state, const struct call *call)
{
    g_hash_table_foreach_remove(runtime_state_of(state, call)->captures, began_in, stream_of(call));
}

/* The only flag makes the event external: it becomes a node, and joins no stream to the capture. */
static void *capture_of(GHashTable *captures, const struct call *call, void *member)
{
    return (uint32_t)call->values[VALUE_EVENT_FLAGS] ? NULL : g_hash_table_lookup(captures, member);
}

void streams_record_event(struct device_state *state, const struct call *call)
{
    GHashTable *captures = runtime_state_of(state, call)->captures;
    void *origin = capture_of(captures, call, stream_of(call));
    if (origin)
        g_hash_table_insert(captures, (void *)call->values[VALUE_HANDLE], origin);
    else
        g_hash_table_remove(captures, (void *)call->values[VALUE_HANDLE]);
}

void streams_await_event(struct device_state *state, const struct call *call)
{
    GHashTable *captures = runtime_state_of(state, call)->captures;
    void *origin = capture_of(captures, call, (void *)call->values[VALUE_HANDLE]);
    if (origin)
        g_hash_table_insert(captures, stream_of(call), origin);
}
