/*
 * Streams, pools, captures and green contexts, for the double. The calls come in the order that the
 * comments of cuda.h 13.2 require. Each function's name ends with where its blocks lie.
 */
#include <cuda.h>

#include "../device_user.h"

#define POINTER ((CUdeviceptr *)&made)
#define STREAM_SITE(name, size) BLOCK_SITE(name, cuMemAllocAsync(POINTER, size, stream), size)
#define POOL_SITE(name, size) \
    BLOCK_SITE(name, cuMemAllocFromPoolAsync(POINTER, size, pool, stream), size)
#define CONTEXT_SITE(name, size) BLOCK_SITE(name, cuMemAlloc(POINTER, size), size)

static CUstream stream;
static CUmemoryPool pool;

STREAM_SITE(stream_on_1, 10)
STREAM_SITE(urgent_stream_on_2, 20)
STREAM_SITE(null_stream_on_0, 30)
STREAM_SITE(green_stream_on_3, 40)
STREAM_SITE(uncaptured_on_0, 50)
STREAM_SITE(older_stream_on_5, 60)
POOL_SITE(pool_on_host, 100)
POOL_SITE(numa_pool_on_host, 200)
POOL_SITE(default_pool_on_host, 300)
POOL_SITE(current_pool_on_4, 400)
POOL_SITE(device_pool_on_5, 500)
POOL_SITE(managed_pool_on_2, 600)
CONTEXT_SITE(green_context_on_3, 1000)
CONTEXT_SITE(older_context_on_5, 2000)

static CUcontext use_device(CUdevice device)
{
    CUcontext context;
    OK(cuDevicePrimaryCtxRetain(&context, device));
    OK(cuCtxSetCurrent(context));
    return context;
}

static void create_pool(CUmemAllocationType type, CUmemLocationType location, int id)
{
    OK(cuMemPoolCreate(&pool, &(CUmemPoolProps){type, .location = {location, .id = id}}));
}

static void pools(void)
{
    create_pool(CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_LOCATION_TYPE_HOST, 0);
    pool_on_host();
    create_pool(CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_LOCATION_TYPE_HOST_NUMA, 1);
    numa_pool_on_host();
    create_pool(CU_MEM_ALLOCATION_TYPE_MANAGED, CU_MEM_LOCATION_TYPE_NONE, 0);
    managed_pool_on_2();
    OK(cuMemGetDefaultMemPool(&pool, &(CUmemLocation){CU_MEM_LOCATION_TYPE_HOST_NUMA, .id = 1},
                              CU_MEM_ALLOCATION_TYPE_PINNED));
    default_pool_on_host();
    OK(cuMemGetMemPool(&pool, &(CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, .id = 4},
                       CU_MEM_ALLOCATION_TYPE_PINNED));
    current_pool_on_4();
    OK(cuDeviceGetDefaultMemPool(&pool, 5));
    device_pool_on_5();
}

/* The green context keeps the primary one, and its blocks, until it is destroyed. */
static void green_context(void)
{
    CUgreenCtx green;
    CUcontext context;
    use_device(3);
    OK(cuGreenCtxCreate(&green, NULL, 3, CU_GREEN_CTX_DEFAULT_STREAM));
    use_device(0);
    OK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
    green_stream_on_3();
    OK(cuCtxFromGreenCtx(&context, green));
    OK(cuCtxSetCurrent(context));
    void *first = green_context_on_3();
    OK(cuDevicePrimaryCtxRelease(3));
    releasing(green_context_on_3());
    releasing(first);
    OK(cuStreamDestroy(stream));
    OK(cuGreenCtxDestroy(green));
}

static void places(void)
{
    CUstream urgent;
    use_device(1);
    OK(cuStreamCreate(&stream, 0));
    use_device(2);
    OK(cuStreamCreateWithPriority(&urgent, 0, -1));
    use_device(0);
    stream_on_1();
    stream = urgent;
    urgent_stream_on_2();
    pools();
    stream = NULL;
    null_stream_on_0();
    green_context();
}

static void add_node(CUstream captured)
{
    CUdeviceptr address;
    OK(cuMemAllocAsync(&address, MIB, captured));
}

static void *use_own_stream(void *unused)
{
    stream = CU_STREAM_PER_THREAD;
    use_device(0);
    uncaptured_on_0();
    return unused;
}

/* Adds five nodes. */
static void captures(void)
{
    CUstream origin, fork;
    CUevent event;
    CUgraph graph;
    use_device(0);
    OK(cuStreamCreate(&origin, CU_STREAM_NON_BLOCKING));
    OK(cuStreamCreate(&fork, CU_STREAM_NON_BLOCKING));
    OK(cuEventCreate(&event, 0));
    stream = fork;

    OK(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_RELAXED));
    add_node(origin);
    OK(cuEventRecordWithFlags(event, origin, CU_EVENT_RECORD_EXTERNAL));
    OK(cuStreamWaitEvent(fork, event, 0));
    uncaptured_on_0();
    OK(cuEventRecord(event, origin));
    OK(cuStreamWaitEvent(fork, event, 0));
    add_node(fork);
    OK(cuEventRecord(event, fork));
    OK(cuStreamWaitEvent(origin, event, 0));
    OK(cuStreamEndCapture(origin, &graph));
    uncaptured_on_0();

    OK(cuStreamBeginCaptureToGraph(origin, NULL, NULL, NULL, 0, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(cuMemAllocFromPoolAsync(&(CUdeviceptr){0}, MIB, pool, origin));
    OK(cuEventRecordWithFlags(event, origin, CU_EVENT_RECORD_DEFAULT));
    OK(cuStreamWaitEvent(fork, event, 0));
    add_node(fork);
    OK(cuEventRecord(event, fork));
    OK(cuStreamWaitEvent(origin, event, 0));
    OK(cuStreamEndCapture(origin, &graph));

    OK(cuStreamBeginCapture(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_RELAXED));
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    add_node(NULL);
#else
    add_node(CU_STREAM_PER_THREAD);
#endif
    in_threads(1, use_own_stream);
    OK(cuStreamEndCapture(CU_STREAM_PER_THREAD, &graph));
    uncaptured_on_0();
}

static void attached(void)
{
    CUcontext context = use_device(5);
    OK(cuStreamCreate(&stream, 0));
    pause_at("ready");
    OK(cuCtxGetDevice_v2(&(CUdevice){0}, context));
    OK(cuCtxSetCurrent(context));
    older_context_on_5();
    older_stream_on_5();
}

SCENARIOS(SCENARIO(places), SCENARIO(captures), SCENARIO(attached))
