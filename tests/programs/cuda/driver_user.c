/* Calls CUDA's driver API, for the double. */
#include <cuda.h>

#include "../truth.h"

#define OK(call) MUST((call) == CUDA_SUCCESS)
#define NOTE(block, size) ALLOCATED((void *)(block), size)
#define RELEASING(block) ((__typeof__(block))releasing((void *)(block)))
/* The block is the calling function's. */
#define DEVICE_BLOCK(size)              \
    ({                                  \
        CUdeviceptr made;               \
        OK(cuMemAlloc(&made, size));    \
        (CUdeviceptr) NOTE(made, size); \
    })

CUresult add_node_before_13(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                            size_t count, CUgraphNodeParams *parameters) __asm__("cuGraphAddNode");

static void use_device(CUdevice device)
{
    CUcontext context;
    OK(cuDevicePrimaryCtxRetain(&context, device));
    OK(cuCtxSetCurrent(context));
}

static SITE void plain(void)
{
    CUdeviceptr block;
    size_t pitch;
    use_device(0);
    OK(cuMemFree(RELEASING(DEVICE_BLOCK(100))));
    DEVICE_BLOCK(3 * MIB);
    OK(cuMemAllocPitch(&block, &pitch, 1000, 30, 4));
    NOTE(block, pitch * 30);
    OK(cuMemAllocManaged(&block, 5000, CU_MEM_ATTACH_GLOBAL));
    NOTE(block, 5000);
    OK(cuMemAllocAsync(&block, 7000, NULL));
    OK(cuMemFreeAsync(RELEASING((CUdeviceptr)NOTE(block, 7000)), NULL));
    OK(cuMemFree(0));
    MUST(cuMemAlloc(&block, 2048 * MIB) == CUDA_ERROR_OUT_OF_MEMORY);
    note_failure(NULL);
}

static SITE void arrays(void)
{
    CUarray array;
    CUmipmappedArray levels;
    CUDA_ARRAY_DESCRIPTOR flat = {
        .Width = 30, .Height = 20, .Format = CU_AD_FORMAT_HALF, .NumChannels = 4};
    CUDA_ARRAY3D_DESCRIPTOR cube = {
        .Width = 8, .Height = 4, .Depth = 2, .Format = CU_AD_FORMAT_FLOAT, .NumChannels = 2};
    OK(cuArrayCreate(&array, &flat));
    OK(cuArrayDestroy(releasing(NOTE(array, 30 * 20 * 8))));
    OK(cuArray3DCreate(&array, &cube));
    NOTE(array, 64 * 8);
    OK(cuMipmappedArrayCreate(&levels, &cube, 3));
    NOTE(levels, (64 + 8 + 2) * 8);
}

/* The first piece outlives its handle while it is mapped. One unmap covers the other two. */
static SITE void virtual_memory(void)
{
    CUmemAllocationProp place = {.location = {CU_MEM_LOCATION_TYPE_DEVICE, .id = 0}};
    CUmemGenericAllocationHandle pieces[3];
    CUdeviceptr range;
    OK(cuMemAddressReserve(&range, 64 * MIB, 0, 0, 0));
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        OK(cuMemCreate(&pieces[i], 2 * MIB, &place, 0));
        NOTE(pieces[i], 2 * MIB);
        OK(cuMemMap(range + i * 2 * MIB, 2 * MIB, 0, pieces[i], 0));
        OK(cuMemRelease(pieces[i]));
    }
    releasing((void *)pieces[1]);
    releasing((void *)pieces[2]);
    OK(cuMemUnmap(range + 2 * MIB, 4 * MIB));
}

static SITE void pinned(void)
{
    static char own[DEVICE_PAGE];
    void *block;
    OK(cuMemAllocHost(&block, 300));
    OK(cuMemFreeHost(releasing(NOTE(block, 300))));
    OK(cuMemHostAlloc(&block, 400, 0));
    NOTE(block, 400);
    OK(cuMemHostRegister(own, sizeof own, 0));
    OK(cuMemHostUnregister(releasing(NOTE(own, sizeof own))));
}

#define ON_DEVICE(name, size)          \
    static SITE CUdeviceptr name(void) \
    {                                  \
        return DEVICE_BLOCK(size);     \
    }

ON_DEVICE(on_1, 10)
ON_DEVICE(on_2, 20)
ON_DEVICE(on_3, 30)
ON_DEVICE(on_4, 40)

static SITE void on_5(void)
{
    CUmemoryPool pool;
    CUdeviceptr block;
    OK(cuMemPoolCreate(&pool,
                       &(CUmemPoolProps){.location = {CU_MEM_LOCATION_TYPE_DEVICE, .id = 5}}));
    OK(cuMemAllocFromPoolAsync(&block, 50, pool, NULL));
    NOTE(block, 50);
}

static void *use_and_release_4(void *unused)
{
    use_device(4);
    releasing((void *)on_4());
    OK(cuDevicePrimaryCtxRelease(4));
    return unused;
}

static void devices(void)
{
    CUcontext own, other;
    use_device(1);
    on_1();
    OK(cuCtxCreate(&own, NULL, 0, 2));
    releasing((void *)on_2());
    OK(cuDevicePrimaryCtxRetain(&other, 3));
    OK(cuCtxPushCurrent(other));
    releasing((void *)on_3());
    OK(cuCtxPopCurrent(NULL));
    OK(cuCtxDestroy(own));
    OK(cuDevicePrimaryCtxReset(3));
    in_threads(1, use_and_release_4);
    on_5();
    on_1();
}

ON_DEVICE(input, 4000)
ON_DEVICE(output, 8000)
ON_DEVICE(untouched, 100)

static void kernels(CUdeviceptr from, CUdeviceptr to, CUdeviceptr neither)
{
    CUfunction function;
    CUkernel kernel;
    /* A float is too small for a pointer, whatever follows it. */
    void *parameters[] = {&from, &(CUdeviceptr){to + 16}, &neither};
    OK(cuModuleGetFunction(&function, NULL, "_Z5scalePKfPff"));
    for (int i = 0; i < 2; i++)
        OK(cuLaunchKernel(function, 1, 2, 3, 4, 5, 6, 7, CU_STREAM_LEGACY, parameters, NULL));

    CUdeviceptr packed[] = {7, to, neither};
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, packed, CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &(size_t){2 * sizeof *packed}, CU_LAUNCH_PARAM_END};
    OK(cuModuleGetFunction(&function, NULL, "packed"));
    OK(cuLaunchKernel(function, 1, 2, 3, 4, 5, 6, 7, CU_STREAM_LEGACY, NULL, extra));

    CUdeviceptr view[16] = {[3] = from};
    OK(cuLibraryGetKernel(&kernel, NULL, "_Z6reduce4View"));
    OK(cuKernelGetFunction(&function, kernel));
    OK(cuLaunchKernelEx(&(CUlaunchConfig){0}, function, (void *[]){view}, NULL));
}

static void launches(void)
{
    static const char host[64];
    use_device(0);
    CUdeviceptr from = input(), to = output();
    kernels(from, to, untouched());
    OK(cuMemcpyHtoD(from, host, sizeof host));
    OK(cuMemcpyDtoDAsync(to + 100, from, 200, NULL));
    OK(cuMemcpyPeer(to, NULL, from, NULL, 300));
    OK(cuMemcpy2D(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_HOST,
                                   .srcHost = host,
                                   .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                   .dstDevice = to,
                                   .WidthInBytes = 8,
                                   .Height = 5}));
    OK(cuMemcpy3DAsync(&(CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                        .srcDevice = from,
                                        .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                                        .dstDevice = to,
                                        .WidthInBytes = 7,
                                        .Height = 5,
                                        .Depth = 3},
                       NULL));
    OK(cuMemsetD32(to, 0, 25));
    OK(cuMemsetD2D16Async(from, 64, 0, 9, 3, NULL));
}

static void enumerated_kernels(CUdeviceptr block)
{
    CUfunction function;
    CUkernel kernel;
    const char *name;
    void *parameters[] = {&block, NULL};
    OK(cuModuleEnumerateFunctions(&function, 1, NULL));
    OK(cuFuncGetName(&name, function));
    OK(cuLaunchKernelEx(&(CUlaunchConfig){0}, function, parameters, NULL));
    OK(cuLibraryEnumerateKernels(&kernel, 1, NULL));
    OK(cuKernelGetName(&name, kernel));
    OK(cuLaunchKernelEx(&(CUlaunchConfig){0}, (CUfunction)kernel, parameters, NULL));
}

static void batches(void)
{
    static CUdeviceptr targets[65], sources[65];
    static size_t sizes[65] = {10, 20, 40};
    static CUDA_MEMCPY3D_BATCH_OP boxes[17];
    /* BPF cannot read a page that was never touched. */
    memset(targets, 0, sizeof targets), memset(sources, 0, sizeof sources),
        memset(boxes, 0, sizeof boxes);
    sizes[COUNT_OF(sizes) - 1] = 1;
    CUmemcpyAttributes order = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    use_device(0);
    CUdeviceptr from = input(), to = output(), neither = untouched();
    enumerated_kernels(from);
    for (size_t i = 0; i < 3; i++) {
        sources[i] = i < 2 ? from : neither;
        targets[i] = i < 2 ? to : neither;
        boxes[i] = (CUDA_MEMCPY3D_BATCH_OP){
            .src = {CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr.ptr = sources[i]},
            .dst = {CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr.ptr = targets[i]},
            .extent = {7, 5, 3 + i}};
    }
    CUstream stream = CU_STREAM_PER_THREAD;
    OK(cuMemcpyWithAttributesAsync(to, from, 50, &order, stream));
    OK(cuMemcpy3DWithAttributesAsync(boxes, 0, stream));
    OK(cuMemcpyBatchAsync(targets, sources, sizes, 2, &order, &(size_t){0}, 1, stream));
    OK(cuMemcpy3DBatchAsync(2, boxes, 0, stream));

    /* None of these can be read. */
    OK(cuMemcpyBatchAsync(targets, sources, sizes, 65, &order, &(size_t){0}, 1, stream));
    OK(cuMemcpy3DBatchAsync(17, boxes, 0, stream));
    boxes[1].dst.type = CU_MEMCPY_OPERAND_TYPE_ARRAY;
    OK(cuMemcpy3DBatchAsync(2, boxes, 0, stream));
    OK(cuLaunchCooperativeKernelMultiDevice(&(CUDA_LAUNCH_PARAMS){0}, 1, 0));
}

static void graph_node(void)
{
    OK(cuGraphAddMemAllocNode(NULL, NULL, NULL, 0, &(CUDA_MEM_ALLOC_NODE_PARAMS){.bytesize = MIB}));
    CUgraphNodeParams nodes[] = {{.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC},
                                 {.type = CU_GRAPH_NODE_TYPE_EMPTY}};
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        OK(cuGraphAddNode(NULL, NULL, NULL, NULL, 0, &nodes[i]));
        OK(add_node_before_13(NULL, NULL, NULL, 0, &nodes[i]));
    }
}

static void release_device_0(void)
{
    OK(cuDevicePrimaryCtxRelease(0));
}

/* As the runtime API does. */
static void tear_down_at_exit(void)
{
    atexit(release_device_0);
}

static void wait_for_attach(void)
{
    pause_at("ready");
}

SCENARIOS(SCENARIO(plain), SCENARIO(arrays), SCENARIO(virtual_memory), SCENARIO(pinned),
          SCENARIO(devices), SCENARIO(launches), SCENARIO(batches), SCENARIO(graph_node),
          SCENARIO(tear_down_at_exit), SCENARIO(wait_for_attach))
