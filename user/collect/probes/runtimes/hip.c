/* AMD's HIP. A context here is only another name for a device, and owns no memory. */
#include "collect/probes/runtimes/cuda_family.h"

#define LIBRARY "libamdhip64.so"

static const struct runtime HIP = {"hip", RUNTIME_STATE};
static const struct runtime_row PLAIN = {&HIP, .kind = MEMORY_DEVICE};
static const struct runtime_row MANAGED = {&HIP, .kind = MEMORY_MANAGED};
static const struct runtime_row PINNED = {&HIP, .kind = MEMORY_PINNED};
static const struct runtime_row POOLED = {&HIP, .kind = MEMORY_POOLED};
static const struct runtime_row OF_16_BITS = {&HIP, .unit = 2}, OF_32_BITS = {&HIP, .unit = 4};

enum hip_value {
    VALUE_DEPTH = VALUE_NAME,
    /* Where the first hipMemAllocationProp has its location's type and its own. */
    VALUE_EARLY_PLACE = VALUE_SOURCE,
    VALUE_EARLY_TYPE = VALUE_NAME,
};

static void allocate_3d(struct device_state *state, const struct call *call)
{
    struct call flat = *call;
    flat.values[VALUE_HEIGHT] *= call->values[VALUE_DEPTH];
    runtime_allocate(state, &flat);
}

/* A hipChannelFormatDesc begins with the bits of four channels, here two in each value. */
static void create_channel_array(struct device_state *state, const struct call *call)
{
    uint64_t pairs = call->values[ARRAY_FORMAT] + call->values[ARRAY_CHANNELS];
    runtime_allocate_opaque(state, call,
                            array_elements(call) * (((pairs >> 32) + (uint32_t)pairs) / 8));
}

/*
 * hipMemAllocationProp has CUDA's layout, but in HIP 5.2 its location came 4 bytes sooner. There
 * the type, always 1, lies where a pointer is now.
 */
static void create_memory(struct device_state *state, const struct call *call)
{
    struct call placed = *call;
    if (call->values[VALUE_EARLY_TYPE] == 1) {
        placed.values[VALUE_ORDINAL] = call->values[VALUE_PLACE];
        placed.values[VALUE_PLACE] = call->values[VALUE_EARLY_PLACE];
    }
    runtime_create_memory(state, &placed);
}

static void create_context(struct device_state *state, const struct call *call)
{
    runtime_alias_device(state, call);
    if (!call_failed(call))
        runtime_push_context(state, call);
}

/*
 * Each side begins with an array, and has its pointer 32 bytes on. With an array on either side,
 * the extent is in elements of unknown size.
 */
static void copy_sides(struct device_state *state, const struct call *call, size_t side_bytes)
{
    size_t extent = 2 * side_bytes;
    if (call_field(call, 0, 0, 8) || call_field(call, 0, side_bytes, 8))
        runtime_launch_unopened(state, call);
    else
        runtime_copy_between(state, call, call_field(call, 0, side_bytes + 32, 8),
                             call_field(call, 0, 32, 8),
                             call_field(call, 0, extent, 8) * call_field(call, 0, extent + 8, 8) *
                                 call_field(call, 0, extent + 16, 8));
}

/* hipMemcpy3DParms */
static void copy_3d(struct device_state *state, const struct call *call)
{
    copy_sides(state, call, 64);
}

/* hipMemcpy3DPeerParms, whose sides end with a device. */
static void copy_3d_peer(struct device_state *state, const struct call *call)
{
    copy_sides(state, call, 72);
}

static void fill_3d(struct device_state *state, const struct call *call)
{
    struct call flat = *call;
    flat.values[VALUE_HEIGHT] *= call->values[VALUE_DEPTH];
    runtime_fill(state, &flat);
}

// clang-format off
#define RELEASE RUNTIME_RELEASE(&PLAIN, 0, 1)
#define COPY_2D(target, source, width) RUNTIME_COPY_2D(&PLAIN, STREAMS, target, source, width)
/* A hipPitchedPtr has four words, and a hipExtent three. */
#define FILL_3D DEVICE_CALL(fill_3d, &PLAIN, STREAMS | TRAIT_FOR_LAUNCHES, [VALUE_TARGET] = STRUCT_WORD(1, 0, 0), \
    [VALUE_SIZE] = STRUCT_WORD(3, 4, 0), [VALUE_HEIGHT] = STRUCT_WORD(3, 4, 1), [VALUE_DEPTH] = STRUCT_WORD(3, 4, 2))
#define EXTENT [ARRAY_WIDTH] = STRUCT_WORD(3, 0, 0), [ARRAY_HEIGHT] = STRUCT_WORD(3, 0, 1), \
    [ARRAY_DEPTH] = STRUCT_WORD(3, 0, 2)
#define CHANNEL_ARRAY(...) DEVICE_CALL(create_channel_array, &PLAIN, 0, [VALUE_ADDRESS] = OUT_POINTER(1), \
    [ARRAY_FORMAT] = FIELD64(2, 0), [ARRAY_CHANNELS] = FIELD64(2, 8), __VA_ARGS__)
/* Often the first call, which starts HSA. As an aside it would hide how that finds its agents. */
#define CHOOSE_DEVICE(traits, ...) .row = {ACTION_DESCRIBE, LAYER_DEVICE, STATUS_NONZERO, PROBE_STACKLESS, \
    .operands = {[VALUE_ORDINAL] = __VA_ARGS__}}, traits, runtime_set_device, &PLAIN
/* Each of the two dim3 takes two registers. */
#define LAUNCH_STUB RUNTIME_LAUNCH(&PLAIN, STREAMS, ARG(1), 6, 0)
#define LAUNCH_FUNCTION RUNTIME_LAUNCH(&PLAIN, 0, ARG(1), 10, 11)

static const struct probe PROBES[] = {
    {LIBRARY, "hipMalloc", ALLOCATE(&PLAIN)},
    {LIBRARY, "hipExtMallocWithFlags", ALLOCATE(&PLAIN)},
    {LIBRARY, "hipMallocPitch", RUNTIME_ALLOCATE_PITCHED(&PLAIN)},
    {LIBRARY, "hipMemAllocPitch", RUNTIME_ALLOCATE_PITCHED(&PLAIN)},
    {LIBRARY, "hipMalloc3D", DEVICE_CALL(allocate_3d, &PLAIN, 0, [VALUE_ADDRESS] = OUT_POINTER(1),
        [VALUE_SIZE] = FIELD64(1, 8), [VALUE_SOURCE] = STRUCT_WORD(2, 0, 0), [VALUE_HEIGHT] = STRUCT_WORD(2, 0, 1),
        [VALUE_DEPTH] = STRUCT_WORD(2, 0, 2))},
    {LIBRARY, "hipMallocManaged", ALLOCATE(&MANAGED)},
    {LIBRARY, "hipHostMalloc", ALLOCATE(&PINNED)},
    {LIBRARY, "hipHostAlloc", ALLOCATE(&PINNED)},
    {LIBRARY, "hipMallocHost", ALLOCATE(&PINNED)},
    {LIBRARY, "hipMemAllocHost", ALLOCATE(&PINNED)},
    {LIBRARY, "hipHostRegister", RUNTIME_REGISTER(&PINNED)},
    {LIBRARY, "hipMallocAsync", ALLOCATE_IN_STREAM(0, 3)},
    {LIBRARY, "hipMallocFromPoolAsync", ALLOCATE_IN_STREAM(3, 4)},
    {LIBRARY, "hipFree", RELEASE},
    {LIBRARY, "hipFreeAsync", RELEASE},
    {LIBRARY, "hipFreeHost", RELEASE},
    {LIBRARY, "hipHostFree", RELEASE},
    {LIBRARY, "hipHostUnregister", RELEASE},
    {LIBRARY, "hipMemPoolCreate", CREATE_POOL},
    {LIBRARY, "hipDeviceGetDefaultMemPool", WITH_DEVICE(runtime_create_pool, 2)},
    {LIBRARY, "hipDeviceGetMemPool", WITH_DEVICE(runtime_create_pool, 2)},
    {LIBRARY, "hipMemGetDefaultMemPool", POOL_OF_LOCATION},
    {LIBRARY, "hipMemGetMemPool", POOL_OF_LOCATION},

    {LIBRARY, "hipStreamCreate", CREATE_STREAM(0)},
    {LIBRARY, "hipStreamCreateWithFlags", CREATE_STREAM(0)},
    {LIBRARY, "hipStreamCreateWithPriority", CREATE_STREAM(0)},
    {LIBRARY, "hipExtStreamCreateWithCUMask", CREATE_STREAM(0)},
    {LIBRARY, "hipStreamDestroy", ON_STREAM(streams_destroy)},
    {LIBRARY, "hipStreamBeginCapture", BEGIN_CAPTURE},
    {LIBRARY, "hipStreamBeginCaptureToGraph", BEGIN_CAPTURE},
    {LIBRARY, "hipStreamEndCapture", ON_STREAM(streams_end_capture)},
    {LIBRARY, "hipEventRecord", ON_EVENT(streams_record_event, 1, 2, 0)},
    {LIBRARY, "hipEventRecordWithFlags", ON_EVENT(streams_record_event, 1, 2, 3)},
    {LIBRARY, "hipStreamWaitEvent", ON_EVENT(streams_await_event, 2, 1, 3)},
    {LIBRARY, "hipGraphAddMemAllocNode", ADD_NODE(0)},
    {LIBRARY, "hipGraphAddNode", ADD_NODE(5)},

    {LIBRARY, "hipMallocArray", CHANNEL_ARRAY([ARRAY_WIDTH] = ARG(3), [ARRAY_HEIGHT] = ARG(4))},
    {LIBRARY, "hipMalloc3DArray", CHANNEL_ARRAY(EXTENT)},
    {LIBRARY, "hipMallocMipmappedArray", CHANNEL_ARRAY(EXTENT, [ARRAY_LEVELS] = ARG_AFTER_STRUCT(4))},
    {LIBRARY, "hipArrayCreate", RUNTIME_ARRAY(&PLAIN, 16, )},
    {LIBRARY, "hipArray3DCreate", RUNTIME_ARRAY(&PLAIN, 24, [ARRAY_DEPTH] = FIELD64(2, 16))},
    {LIBRARY, "hipMipmappedArrayCreate", RUNTIME_ARRAY(&PLAIN, 24, [ARRAY_DEPTH] = FIELD64(2, 16),
        [ARRAY_LEVELS] = ARG(3))},
    {LIBRARY, "hipFreeArray", RELEASE},
    {LIBRARY, "hipFreeMipmappedArray", RELEASE},
    {LIBRARY, "hipArrayDestroy", RELEASE},
    {LIBRARY, "hipMipmappedArrayDestroy", RELEASE},

    {LIBRARY, "hipMemCreate", DEVICE_CALL(create_memory, &PLAIN, 0, [VALUE_HANDLE] = OUT_POINTER(1),
        [VALUE_SIZE] = ARG(2), [VALUE_PLACE] = FIELD32(3, 8), [VALUE_ORDINAL] = FIELD32(3, 12),
        [VALUE_EARLY_PLACE] = FIELD32(3, 4), [VALUE_EARLY_TYPE] = FIELD32(3, 16))},
    {LIBRARY, "hipMemRetainAllocationHandle", RUNTIME_RETAIN(&PLAIN)},
    {LIBRARY, "hipMemRelease", ON_HANDLE(runtime_release_memory)},
    {LIBRARY, "hipMemMap", RUNTIME_MAP(&PLAIN)},
    {LIBRARY, "hipMemUnmap", RUNTIME_UNMAP(&PLAIN)},

    {LIBRARY, "hipSetDevice", CHOOSE_DEVICE(0, ARG(1))},
    {LIBRARY, "hipGetDevice", CHOOSE_DEVICE(TRAIT_AFTER_ATTACH, FIELD32(1, 0))},
    {LIBRARY, "hipDeviceReset", ENTERED_CALL(runtime_reset_device, &PLAIN, 0, )},
    {LIBRARY, "hipDevicePrimaryCtxRetain", WITH_DEVICE(runtime_alias_device, 2)},
    {LIBRARY, "hipCtxCreate", WITH_DEVICE(create_context, 3)},
    {LIBRARY, "hipCtxGetCurrent", ASIDE_CALL(runtime_learn_context, &PLAIN, 0, [VALUE_HANDLE] = OUT_POINTER(1))},
    {LIBRARY, "hipCtxSetCurrent", ON_HANDLE(runtime_set_context)},
    {LIBRARY, "hipCtxPushCurrent", ON_HANDLE(runtime_push_context)},
    {LIBRARY, "hipCtxPopCurrent", ON_HANDLE(runtime_pop_context)},

    {LIBRARY, "__hipRegisterFunction", RUNTIME_NAME_KERNEL(&PLAIN, STATUS_UNSEEN, ARG(2), ARG(4))},
    {LIBRARY, "hipModuleGetFunction", NAME_KERNEL},
    {LIBRARY, "hipLibraryGetKernel", NAME_KERNEL},
    {LIBRARY, "hipKernelGetName", TELL_NAME},
    {LIBRARY, "hipKernelGetFunction", ALIAS_KERNEL},
    {LIBRARY, "hipGetFuncBySymbol", ALIAS_KERNEL},
    {LIBRARY, "hipLaunchKernel", LAUNCH_STUB},
    {LIBRARY, "hipExtLaunchKernel", LAUNCH_STUB},
    {LIBRARY, "hipLaunchCooperativeKernel", LAUNCH_STUB},
    {LIBRARY, "hipLaunchKernelExC", RUNTIME_LAUNCH(&PLAIN, 0, ARG(2), 3, 0)},
    {LIBRARY, "hipDrvLaunchKernelEx", RUNTIME_LAUNCH(&PLAIN, 0, ARG(2), 3, 4)},
    {LIBRARY, "hipLaunchByPtr", RUNTIME_LAUNCH_UNREAD(&PLAIN)},
    {LIBRARY, "hipModuleLaunchKernel", LAUNCH_FUNCTION},
    {LIBRARY, "hipModuleLaunchCooperativeKernel", RUNTIME_LAUNCH(&PLAIN, 0, ARG(1), 10, 0)},
    {LIBRARY, "hipExtModuleLaunchKernel", LAUNCH_FUNCTION},
    {LIBRARY, "_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j", LAUNCH_FUNCTION},
    {LIBRARY, "hipHccModuleLaunchKernel", LAUNCH_FUNCTION},
    {LIBRARY, "_Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_", LAUNCH_FUNCTION},
    {LIBRARY, "hipGraphLaunch", UNOPENED([VALUE_HANDLE] = ARG(1))},
    {LIBRARY, "hipLaunchCooperativeKernelMultiDevice", UNOPENED([VALUE_HANDLE] = ARG(1))},
    {LIBRARY, "hipModuleLaunchCooperativeKernelMultiDevice", UNOPENED([VALUE_HANDLE] = ARG(1))},
    {LIBRARY, "hipExtLaunchMultiKernelMultiDevice", UNOPENED([VALUE_HANDLE] = ARG(1))},

    {LIBRARY, "hipMemcpy", COPY(1, 2, 3)},
    {LIBRARY, "hipMemcpyAsync", COPY(1, 2, 3)},
    {LIBRARY, "hipMemcpyWithStream", COPY(1, 2, 3)},
    {LIBRARY, "hipMemcpyHtoD", COPY(1, 2, 3)},
    {LIBRARY, "hipMemcpyDtoH", COPY(1, 2, 3)},
    {LIBRARY, "hipMemcpyDtoD", COPY(1, 2, 3)},
    {LIBRARY, "hipMemcpyHtoDAsync", COPY(1, 2, 3)},
    {LIBRARY, "hipMemcpyDtoHAsync", COPY(1, 2, 3)},
    {LIBRARY, "hipMemcpyDtoDAsync", COPY(1, 2, 3)},
    {LIBRARY, "hipMemcpyPeer", COPY(1, 3, 5)},
    {LIBRARY, "hipMemcpyPeerAsync", COPY(1, 3, 5)},
    {LIBRARY, "hipMemcpyToSymbol", COPY(0, 2, 3)},
    {LIBRARY, "hipMemcpyToSymbolAsync", COPY(0, 2, 3)},
    {LIBRARY, "hipMemcpyFromSymbol", COPY(1, 0, 3)},
    {LIBRARY, "hipMemcpyFromSymbolAsync", COPY(1, 0, 3)},
    {LIBRARY, "hipMemcpyHtoA", COPY(1, 3, 4)},
    {LIBRARY, "hipMemcpyHtoAAsync", COPY(1, 3, 4)},
    {LIBRARY, "hipMemcpyDtoA", COPY(1, 3, 4)},
    {LIBRARY, "hipMemcpyAtoH", COPY(1, 2, 4)},
    {LIBRARY, "hipMemcpyAtoHAsync", COPY(1, 2, 4)},
    {LIBRARY, "hipMemcpyAtoD", COPY(1, 2, 4)},
    {LIBRARY, "hipMemcpyAtoA", COPY(1, 3, 5)},
    {LIBRARY, "hipMemcpyToArray", COPY(1, 4, 5)},
    {LIBRARY, "hipMemcpyFromArray", COPY(1, 2, 5)},
    {LIBRARY, "hipMemcpy2D", COPY_2D(1, 3, 5)},
    {LIBRARY, "hipMemcpy2DAsync", COPY_2D(1, 3, 5)},
    {LIBRARY, "hipMemcpy2DToArray", COPY_2D(1, 4, 6)},
    {LIBRARY, "hipMemcpy2DToArrayAsync", COPY_2D(1, 4, 6)},
    {LIBRARY, "hipMemcpy2DFromArray", COPY_2D(1, 3, 6)},
    {LIBRARY, "hipMemcpy2DFromArrayAsync", COPY_2D(1, 3, 6)},
    {LIBRARY, "hipMemcpy2DArrayToArray", COPY_2D(1, 4, 7)},
    {LIBRARY, "hipMemcpy3D", COPY_BY_STRUCT(copy_3d, 152)},
    {LIBRARY, "hipMemcpy3DAsync", COPY_BY_STRUCT(copy_3d, 152)},
    {LIBRARY, "hipMemcpy3DPeer", COPY_BY_STRUCT(copy_3d_peer, 168)},
    {LIBRARY, "hipMemcpy3DPeerAsync", COPY_BY_STRUCT(copy_3d_peer, 168)},
    {LIBRARY, "hipMemcpyBatchAsync", COPY_BATCH},
    {LIBRARY, "hipMemcpy3DBatchAsync", COPY_BATCH_3D},
    {LIBRARY, "hipExtMemcpyBatchAsync", UNOPENED()},
    /* What their descriptors mean depends on the version of HIP. */
    {LIBRARY, "hipMemcpyParam2D", UNOPENED()},
    {LIBRARY, "hipMemcpyParam2DAsync", UNOPENED()},
    {LIBRARY, "hipDrvMemcpy2DUnaligned", UNOPENED()},
    {LIBRARY, "hipDrvMemcpy3D", UNOPENED()},
    {LIBRARY, "hipDrvMemcpy3DAsync", UNOPENED()},

    {LIBRARY, "hipMemset", FILL(&PLAIN)},
    {LIBRARY, "hipMemsetAsync", FILL(&PLAIN)},
    {LIBRARY, "hipMemsetD8", FILL(&PLAIN)},
    {LIBRARY, "hipMemsetD8Async", FILL(&PLAIN)},
    {LIBRARY, "hipMemsetD16", FILL(&OF_16_BITS)},
    {LIBRARY, "hipMemsetD16Async", FILL(&OF_16_BITS)},
    {LIBRARY, "hipMemsetD32", FILL(&OF_32_BITS)},
    {LIBRARY, "hipMemsetD32Async", FILL(&OF_32_BITS)},
    {LIBRARY, "hipMemset2D", FILL_2D(&PLAIN)},
    {LIBRARY, "hipMemset2DAsync", FILL_2D(&PLAIN)},
    /* AMD's tests give their width in bytes, where CUDA has elements. */
    {LIBRARY, "hipMemsetD2D8", FILL_2D(&PLAIN)},
    {LIBRARY, "hipMemsetD2D8Async", FILL_2D(&PLAIN)},
    {LIBRARY, "hipMemsetD2D16", FILL_2D(&PLAIN)},
    {LIBRARY, "hipMemsetD2D16Async", FILL_2D(&PLAIN)},
    {LIBRARY, "hipMemsetD2D32", FILL_2D(&PLAIN)},
    {LIBRARY, "hipMemsetD2D32Async", FILL_2D(&PLAIN)},
    {LIBRARY, "hipMemset3D", FILL_3D},
    {LIBRARY, "hipMemset3DAsync", FILL_3D},
};
// clang-format on

const struct probe_list HIP_PROBES = PROBE_LIST(PROBES, 1U << LAYER_DEVICE);
