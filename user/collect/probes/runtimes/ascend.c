/* Ascend: ACL, the runtime library beneath it, and the driver's HAL beneath that. */
#include "collect/probes/runtimes/ascend_numbers.h"
#include "collect/probes/runtimes/cuda_family.h"

/* Versions differ in which library has ACL's calls. */
#define ACL NULL
#define RUNTIME "libruntime.so"
#define HAL "libascend_hal.so"

/* The flags of halMemAlloc. */
#define DEVICE_BITS 10
#define MAX_DEVICES (1 << DEVICE_BITS)
#define KIND_MASK 0xf

enum hal_kind {
    HAL_SHARED,
    HAL_DEVICE,
    HAL_HOST,
    HAL_MEDIA,
    HAL_HOST_AGENT,
    HAL_ADDRESSES,
    HAL_HOST_UNIFIED,
    HAL_MANAGED, /* its flags name no device */
};

#define SIDE_DEVICE 1

static const struct runtime ASCEND = {ASCEND_FAMILY, RUNTIME_STATE};
static const struct runtime_row PLAIN = {&ASCEND, .kind = MEMORY_DEVICE};
static const struct runtime_row MANAGED = {&ASCEND, .kind = MEMORY_MANAGED};
static const struct runtime_row PINNED = {&ASCEND, .kind = MEMORY_PINNED};
static const struct runtime_row POOLED = {&ASCEND, .kind = MEMORY_POOLED};

static void allocate_by_flags(struct device_state *state, const struct call *call)
{
    static const struct runtime_row *const ROWS[KIND_MASK + 1] = {
        [HAL_SHARED] = &MANAGED, [HAL_DEVICE] = &PLAIN,      [HAL_HOST] = &PINNED,
        [HAL_MEDIA] = &PLAIN,    [HAL_HOST_AGENT] = &PINNED, [HAL_HOST_UNIFIED] = &PINNED,
        [HAL_MANAGED] = &MANAGED};
    uint64_t flags = call->values[VALUE_ORDINAL];
    unsigned kind = flags >> DEVICE_BITS & KIND_MASK;
    if (!ROWS[kind]) {
        if (kind != HAL_ADDRESSES)
            device_state_tally(state, NOTE_GAP, "Memory of kind %u from halMemAlloc was left out",
                               kind);
        return;
    }
    struct probe probe = *call->probe;
    struct call decoded = *call;
    probe.detail = ROWS[kind];
    decoded.probe = &probe;
    if (kind == HAL_MANAGED || ROWS[kind] == &PINNED)
        probe.row.operands[VALUE_ORDINAL].source = 0;
    else
        decoded.values[VALUE_ORDINAL] = ascend_ordinal(state, flags % MAX_DEVICES);
    runtime_allocate(state, &decoded);
}

static void create_in_hal(struct device_state *state, const struct call *call)
{
    struct call renumbered = *call;
    if (call->values[VALUE_PLACE] == SIDE_DEVICE)
        renumbered.values[VALUE_ORDINAL] = ascend_ordinal(state, call->values[VALUE_ORDINAL]);
    runtime_create_memory(state, &renumbered);
}

/* A request for no bytes succeeds, and leaves the pointer as it was. */
static void allocate_from_pool(struct device_state *state, const struct call *call)
{
    if (call->values[VALUE_SIZE])
        runtime_allocate(state, call);
}

/* Each choice of a device is a reference to it, and only the reset of the last one takes effect. */
static uint32_t *references_to_device(struct device_state *state, const struct call *call)
{
    static const struct state_class class = {.size = sizeof(uint32_t[MAX_DEVICES])};
    return (uint32_t *)device_state_state(state, &class) +
           call->values[VALUE_ORDINAL] % MAX_DEVICES;
}

static void open_device(struct device_state *state, const struct call *call)
{
    *references_to_device(state, call) += !call_failed(call);
    runtime_set_device(state, call);
}

static void close_device(struct device_state *state, const struct call *call)
{
    uint32_t *references = references_to_device(state, call);
    /* After an attach there are references that were never seen. */
    if (!call_failed(call) && *references && !--*references && !device_state_began_late(state))
        runtime_reset_device(state, call);
}

static void force_reset(struct device_state *state, const struct call *call)
{
    if (!call_failed(call))
        *references_to_device(state, call) = 0;
    runtime_reset_device(state, call);
}

/* Memory is the device's, and outlives the context. */
static void create_context(struct device_state *state, const struct call *call)
{
    if (call_failed(call))
        return;
    runtime_alias_device(state, call);
    runtime_set_context(state, call);
}

static void launch_described(struct device_state *state, const struct call *call)
{
    bool is_on_device = call->values[VALUE_PLACE] >> 24; /* isNoNeedH2DCopy */
    (is_on_device ? runtime_launch_unread : runtime_launch)(state, call);
}

// clang-format off
#define RELEASE RUNTIME_RELEASE(&PLAIN, 0, 1)
#define CREATE_MEMORY(effect, place_at, ordinal_at) DEVICE_CALL(effect, &PLAIN, 0, \
    [VALUE_HANDLE] = OUT_POINTER(1), [VALUE_SIZE] = ARG(2), [VALUE_PLACE] = FIELD32(3, place_at), \
    [VALUE_ORDINAL] = FIELD32(3, ordinal_at))
#define UNMAP ENTERED_CALL(runtime_unmap_memory, &PLAIN, 0, [VALUE_ADDRESS] = ARG(1))
/* An aside hides another, so ACL's call and the runtime's inside it are one reference. */
#define ON_DEVICE(effect) ASIDE_CALL(effect, &PLAIN, 0, [VALUE_ORDINAL] = ARG(1))
#define ACL_COPY RUNTIME_COPY(&PLAIN, 0, 1, 3, 4)
#define ACL_FILL RUNTIME_FILL(&PLAIN, 0, 1, 4)
#define ACL_BATCH .row = {ACTION_DESCRIBE, LAYER_DEVICE, STATUS_NONZERO, \
    .operands = {[VALUE_TARGET] = ARG(1), [VALUE_SOURCE] = ARG(3), [VALUE_SIZE] = ARG(4), [BATCH_COUNT] = ARG(5)}, \
    .copies = {BYTES_AT(VALUE_TARGET, 8 * MAX_BATCH), BYTES_AT(VALUE_SOURCE, 8 * MAX_BATCH), \
               BYTES_AT(VALUE_SIZE, 8 * MAX_BATCH)}}, TRAIT_FOR_LAUNCHES, runtime_copy_batch, &PLAIN
#define NAME_FUNCTION RUNTIME_NAME_KERNEL(&PLAIN, STATUS_NONZERO, OUT_POINTER(3), ARG(2))
/* An rtArgsEx_t has the address and the size of the parameters, and says where they are. */
#define LAUNCH_EX(arguments) .row = {ACTION_DESCRIBE, LAYER_DEVICE, STATUS_NONZERO, \
    .operands = {[VALUE_HANDLE] = ARG(1), [VALUE_BUFFER] = FIELD64(arguments, 0), \
                 [VALUE_BUFFER_SIZE] = FIELD32(arguments, 16), [VALUE_PLACE] = FIELD32(arguments, 28)}, \
    .copies = {POINTED_AT(VALUE_PARAMETERS), BYTES_AT(VALUE_BUFFER, PACKED_PARAMETER_BYTES)}}, \
    TRAIT_FOR_LAUNCHES, launch_described, &PLAIN

static const struct probe PROBES[] = {
    {ACL, "aclrtMalloc", ALLOCATE(&PLAIN)},
    {ACL, "aclrtMallocAlign32", ALLOCATE(&PLAIN)},
    {ACL, "aclrtMallocCached", ALLOCATE(&PLAIN)},
    {ACL, "aclrtMallocWithCfg", ALLOCATE(&PLAIN)},
    {ACL, "aclrtMallocForTaskScheduler", ALLOCATE(&PLAIN)},
    {ACL, "aclrtMemAllocManaged", ALLOCATE(&MANAGED)},
    {ACL, "aclrtMallocHost", ALLOCATE(&PINNED)},
    {ACL, "aclrtMallocHostWithCfg", ALLOCATE(&PINNED)},
    {ACL, "aclrtHostRegister", RUNTIME_REGISTER(&PINNED)},
    {ACL, "aclrtHostRegisterV2", RUNTIME_REGISTER(&PINNED)},
    {ACL, "aclrtFree", RELEASE},
    {ACL, "aclrtFreeHost", RELEASE},
    {ACL, "aclrtFreeWithDevSync", RELEASE},
    {ACL, "aclrtFreeHostWithDevSync", RELEASE},
    {ACL, "aclrtHostUnregister", RELEASE},
    {ACL, "aclrtMemPoolCreate", ASIDE_CALL(runtime_create_pool, &POOLED, 0,
        [VALUE_HANDLE] = OUT_POINTER(1), [VALUE_ORDINAL] = FIELD32(2, 8))},
    {ACL, "aclrtMemPoolMallocAsync", DEVICE_CALL(allocate_from_pool, &POOLED, 0,
        [VALUE_ADDRESS] = OUT_POINTER(1), [VALUE_SIZE] = ARG(2), [VALUE_HANDLE] = ARG(3))},
    {ACL, "aclrtMemPoolFreeAsync", RELEASE},
    {ACL, "aclrtMallocPhysical", CREATE_MEMORY(runtime_create_memory, 16, 12)},
    {ACL, "aclrtMapMem", RUNTIME_MAP(&PLAIN)},
    {ACL, "aclrtUnmapMem", UNMAP},

    {ACL, "aclrtSetDevice", ON_DEVICE(open_device)},
    {ACL, "aclrtResetDevice", ON_DEVICE(close_device)},
    {ACL, "aclrtResetDeviceForce", ON_DEVICE(force_reset)},
    {ACL, "aclrtGetDevice", ASIDE_CALL(runtime_learn_device, &PLAIN, TRAIT_AFTER_ATTACH,
        [VALUE_ORDINAL] = FIELD32(1, 0))},
    {ACL, "aclrtCreateContext", ASIDE_CALL(create_context, &PLAIN, 0,
        [VALUE_HANDLE] = OUT_POINTER(1), [VALUE_ORDINAL] = ARG(2))},
    {ACL, "aclrtGetCurrentContext", ASIDE_CALL(runtime_learn_context, &PLAIN, 0, [VALUE_HANDLE] = OUT_POINTER(1))},
    {ACL, "aclrtSetCurrentContext", ON_HANDLE(runtime_set_context)},

    {ACL, "aclrtBinaryGetFunction", NAME_FUNCTION},
    {ACL, "aclrtLaunchKernelWithHostArgs", RUNTIME_LAUNCH_PACKED(&PLAIN, ARG(5), ARG(6))},
    {ACL, "aclrtLaunchKernelWithArgsArray", RUNTIME_LAUNCH(&PLAIN, 0, ARG(1), 5, 0)},
    /* Their parameters may be in the device's memory, or behind a handle. */
    {ACL, "aclrtLaunchKernel", RUNTIME_LAUNCH_UNREAD(&PLAIN)},
    {ACL, "aclrtLaunchKernelImpl", RUNTIME_LAUNCH_UNREAD(&PLAIN)},
    {ACL, "aclrtLaunchKernelV2", RUNTIME_LAUNCH_UNREAD(&PLAIN)},
    {ACL, "aclrtLaunchKernelWithConfig", RUNTIME_LAUNCH_UNREAD(&PLAIN)},
    {ACL, "aclrtMemcpy", ACL_COPY},
    {ACL, "aclrtMemcpyAsync", ACL_COPY},
    {ACL, "aclrtMemcpyAsyncWithCondition", ACL_COPY},
    {ACL, "aclrtMemcpy2d", RUNTIME_COPY_2D(&PLAIN, 0, 1, 3, 5)},
    {ACL, "aclrtMemcpy2dAsync", RUNTIME_COPY_2D(&PLAIN, 0, 1, 3, 5)},
    {ACL, "aclrtMemcpyBatch", ACL_BATCH},
    {ACL, "aclrtMemcpyBatchAsync", ACL_BATCH},
    {ACL, "aclrtMemcpyBatchV2", ACL_BATCH},
    {ACL, "aclrtMemcpyBatchAsyncV2", ACL_BATCH},
    {ACL, "aclrtMemset", ACL_FILL},
    {ACL, "aclrtMemsetAsync", ACL_FILL},

    {RUNTIME, "rtSetDevice", ON_DEVICE(open_device)},
    {RUNTIME, "rtDeviceReset", ON_DEVICE(close_device)},
    {RUNTIME, "rtFunctionRegister", RUNTIME_NAME_KERNEL(&PLAIN, STATUS_NONZERO, ARG(2), ARG(3))},
    {RUNTIME, "rtBinaryGetFunctionByName", NAME_FUNCTION},
    {RUNTIME, "rtsFuncGetByName", NAME_FUNCTION},
    {RUNTIME, "rtKernelLaunch", RUNTIME_LAUNCH_PACKED(&PLAIN, ARG(3), ARG(4))},
    {RUNTIME, "rtKernelLaunchWithFlag", LAUNCH_EX(3)},
    {RUNTIME, "rtKernelLaunchWithFlagV2", LAUNCH_EX(3)},
    {RUNTIME, "rtKernelLaunchWithHandle", LAUNCH_EX(4)},
    {RUNTIME, "rtKernelLaunchWithHandleV2", LAUNCH_EX(4)},
    {RUNTIME, "rtLaunchKernelByFuncHandleV3", LAUNCH_EX(3)},
    {RUNTIME, "rtsLaunchKernelWithHostArgs", RUNTIME_LAUNCH_PACKED(&PLAIN, ARG(5), ARG(6))},
    {RUNTIME, "rtLaunchKernelWithArgsArray", RUNTIME_LAUNCH(&PLAIN, 0, ARG(1), 5, 0)},
    {RUNTIME, "rtLaunchKernelByFuncHandle", RUNTIME_LAUNCH_UNREAD(&PLAIN)},
    {RUNTIME, "rtLaunchKernelByFuncHandleV2", RUNTIME_LAUNCH_UNREAD(&PLAIN)},
    {RUNTIME, "rtsLaunchKernelWithConfig", RUNTIME_LAUNCH_UNREAD(&PLAIN)},
    {RUNTIME, "rtsLaunchKernelWithDevArgs", RUNTIME_LAUNCH_UNREAD(&PLAIN)},

    {HAL, "halMemAlloc", DEVICE_CALL(allocate_by_flags, &PLAIN, 0,
        [VALUE_ADDRESS] = OUT_POINTER(1), [VALUE_SIZE] = ARG(2), [VALUE_ORDINAL] = ARG(3))},
    {HAL, "halMemFree", RELEASE},
    {HAL, "halMemCreate", CREATE_MEMORY(create_in_hal, 0, 4)},
    /* ACL's handles are the HAL's, so its calls of these two need no rows, and would count twice. */
    {HAL, "halMemRetainAllocationHandle", RUNTIME_RETAIN(&PLAIN)},
    {HAL, "halMemRelease", ON_HANDLE(runtime_release_memory)},
    {HAL, "halMemMap", RUNTIME_MAP(&PLAIN)},
    {HAL, "halMemUnmap", UNMAP},
};
// clang-format on

const struct probe_list ASCEND_PROBES = PROBE_LIST(PROBES, 1U << LAYER_DEVICE);
