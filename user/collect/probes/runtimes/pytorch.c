/*
 * PyTorch's allocators. The CPU's is a plain pair of functions. The caching allocators of the
 * devices tell the profiler of every block, whether or not one is running, so those calls are
 * probed. The rest tell it nothing, so their allocate() and their deleters are.
 */
#include "collect/ledgers/device_state.h"

#define C10 "libc10.so"
#define C10_DEVICE "libc10_"
#define TORCH "libtorch_"

enum report_value {
    REPORTED_RESERVE = VALUE_OLD_SIZE,
    REPORTED_DEVICE = VALUE_FLAGS,       /* a c10::Device: a byte of type, then a byte of index */
    DELETER_CONTEXT = VALUE_OLD_ADDRESS, /* what the deleter of a c10::DataPtr is given */
};

/* By c10::DeviceType. */
#define TYPE_CPU 0
static const char *const FAMILIES[] = {[1] = "cuda", [6] = "hip", [12] = "xpu"};

/* NULL if it is of an unknown type. */
static const char *device_of(struct device_state *state, const struct call *call)
{
    uint8_t type = call->values[REPORTED_DEVICE], index = call->values[REPORTED_DEVICE] >> 8;
    if (type == TYPE_CPU)
        return HOST_DEVICE;
    if (type >= G_N_ELEMENTS(FAMILIES) || !FAMILIES[type]) {
        device_state_tally(state, NOTE_GAP, "PyTorch's memory on device type %u was left out",
                           type);
        return NULL;
    }
    return device_state_torch_device(state, call,
                                     device_state_device(state, FAMILIES[type], index));
}

/* Records the reserve. NULL if the report is not to be entered. */
static const char *reporting_device(struct device_state *state, const struct call *call)
{
    const char *device = device_of(state, call);
    /* The CPU's reports only under a profiler, and what alloc_cpu has shown already. */
    if (!device || g_str_equal(device, HOST_DEVICE))
        return NULL;
    device_state_reserve(state, device, call->values[REPORTED_RESERVE]);
    return device;
}

static void report_usage(struct device_state *state, const struct call *call)
{
    const char *device = reporting_device(state, call);
    uint64_t address = call->values[VALUE_ADDRESS], size = call->values[VALUE_SIZE];
    if (device && (int64_t)size < 0)
        device_state_release(state, call, LAYER_POOL, address);
    else if (device)
        device_state_allocate(state, call,
                              &(struct held_block){LAYER_POOL, device, address, .size = size});
}

static void report_failure(struct device_state *state, const struct call *call)
{
    const char *device = reporting_device(state, call);
    if (device)
        device_state_fail(
            state, call,
            &(struct held_block){LAYER_POOL, device, .size = call->values[VALUE_SIZE]});
}

static void start_addresses(void *addresses)
{
    *(GHashTable **)addresses = g_hash_table_new(NULL, NULL);
}

static void clear_addresses(void *addresses)
{
    g_hash_table_unref(*(GHashTable **)addresses);
}

/* Of the live blocks that an allocate() gave, by their deleter's context. */
static GHashTable *addresses_of(struct device_state *state)
{
    static const struct state_class CLASS = {sizeof(GHashTable *), start_addresses,
                                             clear_addresses};
    return *(GHashTable **)device_state_state(state, &CLASS);
}

/* A call that throws names no device. The runtime's own failure is in the device layer. */
static void allocate_data(struct device_state *state, const struct call *call)
{
    uint64_t address = call->values[VALUE_ADDRESS];
    const char *device = call_failed(call) || !address ? NULL : device_of(state, call);
    if (!device)
        return;
    g_hash_table_insert(addresses_of(state), (void *)call->values[DELETER_CONTEXT],
                        (void *)address);
    device_state_allocate(
        state, call,
        &(struct held_block){LAYER_POOL, device, address, .size = call->values[VALUE_SIZE]});
}

/* A pluggable allocator also frees the segments of a torch.cuda.MemPool, which are no tensors. */
static void delete_data(struct device_state *state, const struct call *call)
{
    void *address;
    if (g_hash_table_steal_extended(addresses_of(state), (void *)call->values[DELETER_CONTEXT],
                                    NULL, &address))
        device_state_release(state, call, LAYER_POOL, (uint64_t)address);
}

// clang-format off
#define REPORT(function, ...) \
    .row = {ACTION_DESCRIBE, LAYER_POOL, STATUS_UNSEEN, .operands = {__VA_ARGS__}}, .effect = function
#define USAGE REPORT(report_usage, [VALUE_ADDRESS] = ARG(1), [VALUE_SIZE] = ARG(2), \
    [REPORTED_RESERVE] = ARG(4), [REPORTED_DEVICE] = ARG(5))
#define FAILURE REPORT(report_failure, [VALUE_SIZE] = ARG(1), \
    [REPORTED_RESERVE] = ARG(3), [REPORTED_DEVICE] = ARG(4))
/* A method that returns a c10::DataPtr: the data, the deleter, its context and the device. */
#define ALLOCATE_DATA .row = {ACTION_DESCRIBE, LAYER_POOL, STATUS_NONE, PROBE_THROWS, .operands = { \
    [VALUE_ADDRESS] = FIELD64(SOURCE_RESULT_ADDRESS, 0), [DELETER_CONTEXT] = FIELD64(SOURCE_RESULT_ADDRESS, 16), \
    [REPORTED_DEVICE] = FIELD32(SOURCE_RESULT_ADDRESS, 24), [VALUE_SIZE] = ARG_AFTER_RESULT(2)}}, .effect = allocate_data
#define DELETE_DATA(context) .row = {ACTION_DESCRIBE, LAYER_NONE, STATUS_UNSEEN, PROBE_STACKLESS, \
    .operands = {[DELETER_CONTEXT] = ARG(context)}}, .effect = delete_data

#define ASYNC "_ZN3c104cuda20CUDACachingAllocator15CudaMallocAsync"
#define PLUGGABLE "_ZN5torch4cuda22CUDAPluggableAllocator"

static const struct probe PROBES[] = {
    {C10, "_ZN3c109alloc_cpuEm", .row = {ACTION_ALLOCATE, LAYER_POOL, STATUS_NULL, PROBE_THROWS,
        .operands = {[VALUE_ADDRESS] = RETURNED, [VALUE_SIZE] = ARG(1)}}},
    {C10, "_ZN3c108free_cpuEPv", .row = {ACTION_RELEASE, LAYER_POOL, STATUS_UNSEEN,
        .operands = {[VALUE_OLD_ADDRESS] = ARG(1)}}},
    {C10, "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE", USAGE},
    {C10, "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE", FAILURE},
    /* The totals are signed in PyTorch 1. */
    {C10, "_ZN3c1027reportMemoryUsageToProfilerEPvlllNS_6DeviceE", USAGE},
    {C10, "_ZN3c1027reportOutOfMemoryToProfilerElllNS_6DeviceE", FAILURE},

    /* backend:cudaMallocAsync. These and the pinned allocator's are lost if a library is stripped. */
    {C10_DEVICE, ASYNC "24CudaMallocAsyncAllocator8allocateEm", ALLOCATE_DATA},
    {C10_DEVICE, ASYNC "24CudaMallocAsyncAllocator10raw_deleteEPv", DELETE_DATA(2)},
    {C10_DEVICE, ASYNC "L16local_raw_deleteEPv", DELETE_DATA(1)},
    {C10_DEVICE, ASYNC "16local_raw_deleteEPv", DELETE_DATA(1)},

    {TORCH, PLUGGABLE "22CUDAPluggableAllocator8allocateEm", ALLOCATE_DATA},
    {TORCH, PLUGGABLE "22CUDAPluggableAllocator10raw_deleteEPv", DELETE_DATA(2)},
    {TORCH, PLUGGABLE "36CUDAPluggableAllocatorDeleterContext4freeEv", DELETE_DATA(1)},

    {TORCH, "_ZN2at29CachingHostAllocatorInterfaceINS_4cuda12_GLOBAL__N_128CUDACachingHostAllocatorImpl"
        "EXadL_ZNS2_17raw_local_deleterEPvEEE8allocateEm", ALLOCATE_DATA},
    {TORCH, "_ZN2at4cuda12_GLOBAL__N_124CUDACachingHostAllocator8allocateEm", ALLOCATE_DATA},
    {TORCH, "_ZN2at4cuda12_GLOBAL__N_117raw_local_deleterEPv", DELETE_DATA(1)},
};
// clang-format on

const struct probe_list PYTORCH_PROBES = PROBE_LIST(PROBES, 1U << LAYER_POOL);
