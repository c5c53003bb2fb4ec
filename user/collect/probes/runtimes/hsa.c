/*
 * AMD's HSA runtime. Memory comes from a pool or region, and no call says which agent owns that.
 * But programs ask about each one while its agent is listing them, which shows the owner.
 * A launch is a packet in a queue and no call, so it is not seen.
 */
#include "collect/probes/runtimes/runtime.h"

#define LIBRARY "libhsa-runtime64.so"
#define AGENT_INFO_DEVICE 17
#define DEVICE_TYPE_CPU 0
/* The program chooses the handles, so their number is bounded. */
#define MAX_HANDLES 4096

static const struct runtime HSA = {"hsa", RUNTIME_STATE};
static const struct runtime_row PLAIN = {&HSA, .kind = MEMORY_DEVICE};
static const struct runtime_row PINNED = {&HSA, .kind = MEMORY_PINNED};
static const struct runtime_row OF_32_BITS = {&HSA, .unit = 4};

enum hsa_value {
    VALUE_POOL = VALUE_ORDINAL,
    VALUE_AGENT = VALUE_HANDLE,
    VALUE_ATTRIBUTE = VALUE_NAME,
    VALUE_ANSWER = VALUE_PLACE,
};

struct agent {
    uint64_t handle;
    bool is_host;
    uint32_t ordinal; /* among the others, in the order in which the program meets them */
};

struct pool {
    uint64_t handle, agent;
    uint32_t asked_by; /* the latest thread to ask about it, and when */
    uint64_t asked_at;
};

struct system {
    uint32_t references, accelerators;
    size_t agent_count, pool_count;
    struct agent agents[MAX_HANDLES];
    struct pool pools[MAX_HANDLES];
};

static struct system *system_of(struct device_state *state)
{
    static const struct state_class class = {.size = sizeof(struct system)};
    return device_state_state(state, &class);
}

static const struct agent *find_agent(const struct system *system, uint64_t handle)
{
    for (size_t i = 0; i < system->agent_count; i++)
        if (system->agents[i].handle == handle)
            return &system->agents[i];
    return NULL;
}

static struct pool *find_pool(struct system *system, uint64_t handle)
{
    for (size_t i = 0; i < system->pool_count; i++)
        if (system->pools[i].handle == handle)
            return &system->pools[i];
    return NULL;
}

static void learn_agent(struct device_state *state, const struct call *call)
{
    struct system *system = system_of(state);
    if (call_failed(call) || (uint32_t)call->values[VALUE_ATTRIBUTE] != AGENT_INFO_DEVICE ||
        system->agent_count == MAX_HANDLES || find_agent(system, call->values[VALUE_AGENT]))
        return;
    bool is_host = call->values[VALUE_ANSWER] == DEVICE_TYPE_CPU;
    system->agents[system->agent_count++] =
        (struct agent){call->values[VALUE_AGENT], is_host, is_host ? 0 : system->accelerators++};
}

static void ask_about_pool(struct device_state *state, const struct call *call)
{
    struct system *system = system_of(state);
    struct pool *pool = find_pool(system, call->values[VALUE_POOL]);
    if (!pool && system->pool_count < MAX_HANDLES)
        pool = &system->pools[system->pool_count++];
    if (pool && !pool->agent)
        *pool = (struct pool){call->values[VALUE_POOL], 0, call->thread, device_state_time(state)};
}

/* Whatever its status: a callback that has found its pool ends the listing with one. */
static void end_listing(struct device_state *state, const struct call *call)
{
    struct system *system = system_of(state);
    for (struct pool *pool = system->pools; pool < system->pools + system->pool_count; pool++)
        if (!pool->agent && pool->asked_by == call->thread &&
            device_state_time(state) - pool->asked_at <= call->values[VALUE_DURATION])
            pool->agent = call->values[VALUE_AGENT];
}

static struct agent owner_of_pool(struct device_state *state, const struct call *call)
{
    struct system *system = system_of(state);
    const struct pool *pool = find_pool(system, call->values[VALUE_POOL]);
    const struct agent *agent = pool ? find_agent(system, pool->agent) : NULL;
    if (!agent)
        device_state_tally(state, NOTE_REMARK,
                           "The agent of an HSA memory pool is not known, so hsa:0 was assumed");
    return agent ? *agent : (struct agent){0};
}

static void allocate(struct device_state *state, const struct call *call)
{
    struct agent owner = owner_of_pool(state, call);
    struct held_block block = {
        .layer = LAYER_DEVICE,
        .device =
            owner.is_host ? HOST_DEVICE : device_state_device(state, HSA.family, owner.ordinal),
        .address = call->values[VALUE_ADDRESS],
        .size = call->values[VALUE_SIZE],
        .group = (uint64_t)system_of(state),
    };
    device_state_allocate(state, call, &block);
}

static void create_memory(struct device_state *state, const struct call *call)
{
    struct agent owner = owner_of_pool(state, call);
    struct call placed = *call;
    placed.values[VALUE_ORDINAL] = owner.ordinal;
    placed.values[VALUE_PLACE] = !owner.is_host;
    runtime_create_memory(state, &placed);
}

static void start(struct device_state *state, const struct call *call)
{
    system_of(state)->references += !call_failed(call);
}

static void shut_down(struct device_state *state, const struct call *call)
{
    struct system *system = system_of(state);
    /* After an attach there are references that were never seen. */
    if (!system->references || --system->references || device_state_began_late(state))
        return;
    device_state_release_group(state, call, LAYER_DEVICE, (uint64_t)system);
    system->accelerators = system->agent_count = system->pool_count = 0;
    memset(system->pools, 0, sizeof system->pools);
}

/* No thread has a current device, so a copy or fill counts for that of its memory. */
static void transfer(struct device_state *state, const struct call *call)
{
    uint64_t source = call->values[VALUE_SOURCE], target = call->values[VALUE_TARGET];
    const struct held_block *block = device_state_find_holder(state, LAYER_DEVICE, target);
    if (!block || g_str_equal(block->device, HOST_DEVICE))
        block = device_state_find_holder(state, LAYER_DEVICE, source);
    device_state_launch(state, call, call_has(call, VALUE_SOURCE) ? LAUNCH_COPY : LAUNCH_FILL,
                        call->probe->symbol, block ? block->device : HOST_DEVICE,
                        runtime_bytes(call));
    runtime_mem_access(state, call, source, runtime_bytes(call), ACCESS_READ);
    runtime_mem_access(state, call, target, runtime_bytes(call), ACCESS_WRITE);
}

// clang-format off
#define ALLOCATE(pointer) DEVICE_CALL(allocate, &PLAIN, 0, \
    [VALUE_POOL] = ARG(1), [VALUE_SIZE] = ARG(2), [VALUE_ADDRESS] = OUT_POINTER(pointer))
#define RELEASE RUNTIME_RELEASE(&PLAIN, 0, 1)
#define TRANSFER(detail, source, size) DEVICE_CALL(transfer, detail, TRAIT_FOR_LAUNCHES, \
    [VALUE_TARGET] = ARG(1), [VALUE_SOURCE] = ARG(source), [VALUE_SIZE] = ARG(size))
#define LISTING ASIDE_CALL(end_listing, &PLAIN, 0, [VALUE_AGENT] = ARG(1))
#define QUESTION ENTERED_CALL(ask_about_pool, &PLAIN, 0, [VALUE_POOL] = ARG(1))

static const struct probe PROBES[] = {
    {LIBRARY, "hsa_init", ASIDE_CALL(start, &PLAIN, 0, )},
    {LIBRARY, "hsa_shut_down", ENTERED_CALL(shut_down, &PLAIN, 0, )},
    {LIBRARY, "hsa_agent_get_info", ASIDE_CALL(learn_agent, &PLAIN, 0,
        [VALUE_AGENT] = ARG(1), [VALUE_ATTRIBUTE] = ARG(2), [VALUE_ANSWER] = FIELD32(3, 0))},
    {LIBRARY, "hsa_agent_iterate_regions", LISTING},
    {LIBRARY, "hsa_amd_agent_iterate_memory_pools", LISTING},
    {LIBRARY, "hsa_region_get_info", QUESTION},
    {LIBRARY, "hsa_amd_memory_pool_get_info", QUESTION},

    {LIBRARY, "hsa_memory_allocate", ALLOCATE(3)},
    {LIBRARY, "hsa_amd_memory_pool_allocate", ALLOCATE(4)},
    {LIBRARY, "hsa_amd_memory_lock", RUNTIME_REGISTER(&PINNED)},
    {LIBRARY, "hsa_amd_memory_lock_to_pool", RUNTIME_REGISTER(&PINNED)},
    {LIBRARY, "hsa_memory_free", RELEASE},
    {LIBRARY, "hsa_amd_memory_pool_free", RELEASE},
    {LIBRARY, "hsa_amd_memory_unlock", RELEASE},

    {LIBRARY, "hsa_amd_vmem_handle_create", DEVICE_CALL(create_memory, &PLAIN, 0,
        [VALUE_POOL] = ARG(1), [VALUE_PLACE] = ARG(1), [VALUE_SIZE] = ARG(2), [VALUE_HANDLE] = OUT_POINTER(5))},
    {LIBRARY, "hsa_amd_vmem_retain_alloc_handle", RUNTIME_RETAIN(&PLAIN)},
    {LIBRARY, "hsa_amd_vmem_handle_release", ENTERED_CALL(runtime_release_memory, &PLAIN, 0, [VALUE_HANDLE] = ARG(1))},
    {LIBRARY, "hsa_amd_vmem_map", RUNTIME_MAP(&PLAIN)},
    {LIBRARY, "hsa_amd_vmem_unmap", RUNTIME_UNMAP(&PLAIN)},

    {LIBRARY, "hsa_memory_copy", TRANSFER(&PLAIN, 2, 3)},
    {LIBRARY, "hsa_amd_memory_async_copy", TRANSFER(&PLAIN, 3, 5)},
    {LIBRARY, "hsa_amd_memory_async_copy_on_engine", TRANSFER(&PLAIN, 3, 5)},
    {LIBRARY, "hsa_amd_memory_async_copy_rect", DEVICE_CALL(runtime_launch_unopened, &PLAIN, TRAIT_FOR_LAUNCHES, )},
    {LIBRARY, "hsa_amd_memory_fill", TRANSFER(&OF_32_BITS, 0, 3)},
};
// clang-format on

const struct probe_list HSA_PROBES = PROBE_LIST(PROBES, 1U << LAYER_DEVICE);
