/*
 * CUDA's driver API and, above it, the runtime API. Every runtime call ends in the driver's, so a
 * runtime row only moves the stack's start out of a library that may be linked in and stripped.
 */
#include "collect/probes/runtimes/cuda_family.h"

#define DRIVER "libcuda.so"

static const struct runtime CUDA = {"cuda", RUNTIME_STATE};
static const struct runtime_row PLAIN = {&CUDA, .kind = MEMORY_DEVICE};
static const struct runtime_row MANAGED = {&CUDA, .kind = MEMORY_MANAGED};
static const struct runtime_row PINNED = {&CUDA, .kind = MEMORY_PINNED};
static const struct runtime_row POOLED = {&CUDA, .kind = MEMORY_POOLED};
static const struct runtime_row OF_16_BITS = {&CUDA, .unit = 2}, OF_32_BITS = {&CUDA, .unit = 4};

/* One side of CUDA_MEMCPY2D or CUDA_MEMCPY3D: a CUmemorytype, then a pointer for each type. */
static uint64_t side_at(const struct call *call, size_t offset)
{
    static const uint8_t POINTER_BY_TYPE[] = {0, 8, 16, 24, 16}; /* host, device, array, unified */
    uint64_t type = call_field(call, 0, offset, 4);
    return type && type < sizeof POINTER_BY_TYPE
               ? call_field(call, 0, offset + POINTER_BY_TYPE[type], 8)
               : 0;
}

static void copy_2d(struct device_state *state, const struct call *call)
{
    runtime_copy_between(state, call, side_at(call, 72), side_at(call, 16),
                         call_field(call, 0, 112, 8) * call_field(call, 0, 120, 8));
}

static void copy_3d(struct device_state *state, const struct call *call)
{
    runtime_copy_between(state, call, side_at(call, 120), side_at(call, 32),
                         call_field(call, 0, 176, 8) * call_field(call, 0, 184, 8) *
                             call_field(call, 0, 192, 8));
}

// clang-format off
#define RELEASE RUNTIME_RELEASE(&PLAIN, STREAMS, 1)
#define ON_DEVICE(effect) ENTERED_CALL(effect, &PLAIN, 0, [VALUE_ORDINAL] = ARG(1))

static const struct probe PROBES[] = {
    {DRIVER, "cuMemAlloc_v2", ALLOCATE(&PLAIN)},
    {DRIVER, "cuMemAllocPitch_v2", RUNTIME_ALLOCATE_PITCHED(&PLAIN)},
    {DRIVER, "cuMemAllocManaged", ALLOCATE(&MANAGED)},
    {DRIVER, "cuMemAllocHost_v2", ALLOCATE(&PINNED)},
    {DRIVER, "cuMemHostAlloc", ALLOCATE(&PINNED)},
    {DRIVER, "cuMemHostRegister_v2", RUNTIME_REGISTER(&PINNED)},
    {DRIVER, "cuMemAllocAsync", ALLOCATE_IN_STREAM(0, 3)},
    {DRIVER, "cuMemAllocFromPoolAsync", ALLOCATE_IN_STREAM(3, 4)},
    {DRIVER, "cuMemFree_v2", RELEASE},
    {DRIVER, "cuMemFreeAsync", RELEASE},
    {DRIVER, "cuMemFreeHost", RELEASE},
    {DRIVER, "cuMemHostUnregister", RELEASE},
    {DRIVER, "cuMemPoolCreate", CREATE_POOL},
    {DRIVER, "cuDeviceGetDefaultMemPool", WITH_DEVICE(runtime_create_pool, 2)},
    {DRIVER, "cuDeviceGetMemPool", WITH_DEVICE(runtime_create_pool, 2)},
    {DRIVER, "cuMemGetDefaultMemPool", POOL_OF_LOCATION},
    {DRIVER, "cuMemGetMemPool", POOL_OF_LOCATION},

    {DRIVER, "cuStreamCreate", CREATE_STREAM(0)},
    {DRIVER, "cuStreamCreateWithPriority", CREATE_STREAM(0)},
    {DRIVER, "cuGreenCtxStreamCreate", CREATE_STREAM(2)},
    {DRIVER, "cuStreamDestroy_v2", ON_STREAM(streams_destroy)},
    {DRIVER, "cuStreamBeginCapture_v2", BEGIN_CAPTURE},
    {DRIVER, "cuStreamBeginCaptureToGraph", BEGIN_CAPTURE},
    {DRIVER, "cuStreamEndCapture", ON_STREAM(streams_end_capture)},
    {DRIVER, "cuEventRecord", ON_EVENT(streams_record_event, 1, 2, 0)},
    {DRIVER, "cuEventRecordWithFlags", ON_EVENT(streams_record_event, 1, 2, 3)},
    {DRIVER, "cuStreamWaitEvent", ON_EVENT(streams_await_event, 2, 1, 3)},
    {DRIVER, "cuGraphAddMemAllocNode", ADD_NODE(0)},
    {DRIVER, "cuGraphAddNode", ADD_NODE(5)},
    {DRIVER, "cuGraphAddNode_v2", ADD_NODE(6)},

    {DRIVER, "cuArrayCreate_v2", RUNTIME_ARRAY(&PLAIN, 16, )},
    {DRIVER, "cuArray3DCreate_v2", RUNTIME_ARRAY(&PLAIN, 24, [ARRAY_DEPTH] = FIELD64(2, 16))},
    {DRIVER, "cuMipmappedArrayCreate", RUNTIME_ARRAY(&PLAIN, 24, [ARRAY_DEPTH] = FIELD64(2, 16), [ARRAY_LEVELS] = ARG(3))},
    {DRIVER, "cuArrayDestroy", RELEASE},
    {DRIVER, "cuMipmappedArrayDestroy", RELEASE},

    {DRIVER, "cuMemCreate", DEVICE_CALL(runtime_create_memory, &PLAIN, 0, [VALUE_HANDLE] = OUT_POINTER(1),
        [VALUE_SIZE] = ARG(2), [VALUE_PLACE] = FIELD32(3, 8), [VALUE_ORDINAL] = FIELD32(3, 12))},
    {DRIVER, "cuMemRetainAllocationHandle", RUNTIME_RETAIN(&PLAIN)},
    {DRIVER, "cuMemRelease", ON_HANDLE(runtime_release_memory)},
    {DRIVER, "cuMemMap", RUNTIME_MAP(&PLAIN)},
    {DRIVER, "cuMemUnmap", RUNTIME_UNMAP(&PLAIN)},

    {DRIVER, "cuCtxCreate_v2", WITH_DEVICE(runtime_create_context, 3)},
    {DRIVER, "cuCtxCreate_v3", WITH_DEVICE(runtime_create_context, 5)},
    {DRIVER, "cuCtxCreate_v4", WITH_DEVICE(runtime_create_context, 4)},
    {DRIVER, "cuCtxDestroy_v2", ON_HANDLE(runtime_destroy_context)},
    {DRIVER, "cuCtxSetCurrent", ON_HANDLE(runtime_set_context)},
    {DRIVER, "cuCtxPushCurrent_v2", ON_HANDLE(runtime_push_context)},
    {DRIVER, "cuCtxPopCurrent_v2", ON_HANDLE(runtime_pop_context)},
    {DRIVER, "cuCtxGetDevice", ASIDE_CALL(runtime_learn_device, &PLAIN, TRAIT_AFTER_ATTACH,
        [VALUE_ORDINAL] = FIELD32(1, 0))},
    {DRIVER, "cuCtxGetDevice_v2", ASIDE_CALL(runtime_learn_device, &PLAIN, TRAIT_AFTER_ATTACH,
        [VALUE_ORDINAL] = FIELD32(1, 0), [VALUE_HANDLE] = ARG(2))},
    {DRIVER, "cuGreenCtxCreate", WITH_DEVICE(runtime_retain_primary, 3)},
    {DRIVER, "cuCtxFromGreenCtx", ASIDE_CALL(runtime_convert_green_context, &PLAIN, 0,
        [VALUE_HANDLE] = OUT_POINTER(1), [VALUE_SOURCE] = ARG(2))},
    {DRIVER, "cuGreenCtxDestroy", ON_HANDLE(runtime_destroy_green_context)},
    {DRIVER, "cuDevicePrimaryCtxRetain", WITH_DEVICE(runtime_retain_primary, 2)},
    {DRIVER, "cuDevicePrimaryCtxRelease", ON_DEVICE(runtime_release_primary)},
    {DRIVER, "cuDevicePrimaryCtxRelease_v2", ON_DEVICE(runtime_release_primary)},
    {DRIVER, "cuDevicePrimaryCtxReset", ON_DEVICE(runtime_reset_device)},
    {DRIVER, "cuDevicePrimaryCtxReset_v2", ON_DEVICE(runtime_reset_device)},

    {DRIVER, "cuModuleGetFunction", NAME_KERNEL},
    {DRIVER, "cuLibraryGetKernel", NAME_KERNEL},
    {DRIVER, "cuFuncGetName", TELL_NAME},
    {DRIVER, "cuKernelGetName", TELL_NAME},
    {DRIVER, "cuKernelGetFunction", ALIAS_KERNEL},
    {DRIVER, "cuLaunchKernel", RUNTIME_LAUNCH(&PLAIN, STREAMS, ARG(1), 10, 11)},
    {DRIVER, "cuLaunchKernelEx", RUNTIME_LAUNCH(&PLAIN, STREAMS, ARG(2), 3, 4)},
    {DRIVER, "cuLaunchCooperativeKernel", RUNTIME_LAUNCH(&PLAIN, STREAMS, ARG(1), 10, 0)},
    {DRIVER, "cuLaunchCooperativeKernelMultiDevice", UNOPENED([VALUE_HANDLE] = ARG(1))},
    {DRIVER, "cuGraphLaunch", UNOPENED([VALUE_HANDLE] = ARG(1))},

    {DRIVER, "cuMemcpy", COPY(1, 2, 3)},
    {DRIVER, "cuMemcpyAsync", COPY(1, 2, 3)},
    {DRIVER, "cuMemcpyWithAttributesAsync", COPY(1, 2, 3)},
    {DRIVER, "cuMemcpyHtoD_v2", COPY(1, 2, 3)},
    {DRIVER, "cuMemcpyDtoH_v2", COPY(1, 2, 3)},
    {DRIVER, "cuMemcpyDtoD_v2", COPY(1, 2, 3)},
    {DRIVER, "cuMemcpyHtoDAsync_v2", COPY(1, 2, 3)},
    {DRIVER, "cuMemcpyDtoHAsync_v2", COPY(1, 2, 3)},
    {DRIVER, "cuMemcpyDtoDAsync_v2", COPY(1, 2, 3)},
    {DRIVER, "cuMemcpyPeer", COPY(1, 3, 5)},
    {DRIVER, "cuMemcpyPeerAsync", COPY(1, 3, 5)},
    {DRIVER, "cuMemcpyHtoA_v2", COPY(1, 3, 4)},
    {DRIVER, "cuMemcpyHtoAAsync_v2", COPY(1, 3, 4)},
    {DRIVER, "cuMemcpyDtoA_v2", COPY(1, 3, 4)},
    {DRIVER, "cuMemcpyAtoH_v2", COPY(1, 2, 4)},
    {DRIVER, "cuMemcpyAtoHAsync_v2", COPY(1, 2, 4)},
    {DRIVER, "cuMemcpyAtoD_v2", COPY(1, 2, 4)},
    {DRIVER, "cuMemcpyAtoA_v2", COPY(1, 3, 5)},
    {DRIVER, "cuMemcpy2D_v2", COPY_BY_STRUCT(copy_2d, 128)},
    {DRIVER, "cuMemcpy2DUnaligned_v2", COPY_BY_STRUCT(copy_2d, 128)},
    {DRIVER, "cuMemcpy2DAsync_v2", COPY_BY_STRUCT(copy_2d, 128)},
    {DRIVER, "cuMemcpy3D_v2", COPY_BY_STRUCT(copy_3d, 200)},
    {DRIVER, "cuMemcpy3DAsync_v2", COPY_BY_STRUCT(copy_3d, 200)},
    {DRIVER, "cuMemcpy3DPeer", COPY_BY_STRUCT(copy_3d, 200)},
    {DRIVER, "cuMemcpy3DPeerAsync", COPY_BY_STRUCT(copy_3d, 200)},
    {DRIVER, "cuMemcpy3DWithAttributesAsync", COPY_BY_STRUCT(runtime_copy_batch_3d, BATCH_3D_BYTES)},
    {DRIVER, "cuMemcpyBatchAsync", COPY_BATCH},
    {DRIVER, "cuMemcpyBatchAsync_v2", COPY_BATCH},
    {DRIVER, "cuMemcpy3DBatchAsync", COPY_BATCH_3D},
    {DRIVER, "cuMemcpy3DBatchAsync_v2", COPY_BATCH_3D},

    {DRIVER, "cuMemsetD8_v2", FILL(&PLAIN)},
    {DRIVER, "cuMemsetD16_v2", FILL(&OF_16_BITS)},
    {DRIVER, "cuMemsetD32_v2", FILL(&OF_32_BITS)},
    {DRIVER, "cuMemsetD8Async", FILL(&PLAIN)},
    {DRIVER, "cuMemsetD16Async", FILL(&OF_16_BITS)},
    {DRIVER, "cuMemsetD32Async", FILL(&OF_32_BITS)},
    {DRIVER, "cuMemsetD2D8_v2", FILL_2D(&PLAIN)},
    {DRIVER, "cuMemsetD2D16_v2", FILL_2D(&OF_16_BITS)},
    {DRIVER, "cuMemsetD2D32_v2", FILL_2D(&OF_32_BITS)},
    {DRIVER, "cuMemsetD2D8Async", FILL_2D(&PLAIN)},
    {DRIVER, "cuMemsetD2D16Async", FILL_2D(&OF_16_BITS)},
    {DRIVER, "cuMemsetD2D32Async", FILL_2D(&OF_32_BITS)},

    {NULL, "cudaMalloc", ALLOCATE(&PLAIN)},
    {NULL, "cudaMallocPitch", RUNTIME_ALLOCATE_PITCHED(&PLAIN)},
    {NULL, "cudaMallocManaged", ALLOCATE(&MANAGED)},
    {NULL, "cudaMallocHost", ALLOCATE(&PINNED)},
    {NULL, "cudaHostAlloc", ALLOCATE(&PINNED)},
    {NULL, "cudaHostRegister", RUNTIME_REGISTER(&PINNED)},
    {NULL, "cudaMallocAsync", ALLOCATE_IN_STREAM(0, 3)},
    {NULL, "cudaMallocFromPoolAsync", ALLOCATE_IN_STREAM(3, 4)},
    {NULL, "cudaFree", RELEASE},
    {NULL, "cudaFreeAsync", RELEASE},
    {NULL, "cudaFreeHost", RELEASE},
    {NULL, "cudaHostUnregister", RELEASE},
    {NULL, "cudaSetDevice", ON_DEVICE(runtime_set_device)},
    {NULL, "cudaMemcpy", COPY(1, 2, 3)},
    {NULL, "cudaMemcpyAsync", COPY(1, 2, 3)},
    {NULL, "cudaMemset", FILL(&PLAIN)},
    {NULL, "cudaMemsetAsync", FILL(&PLAIN)},
};
// clang-format on

const struct probe_list CUDA_PROBES = PROBE_LIST(PROBES, 1U << LAYER_DEVICE);
