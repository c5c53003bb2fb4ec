/* Calls HIP, for the double. */
#include <hip/hip_runtime_api.h>

#include "../device_user.h"
#include "newer.h"
#include "undeclared.h"

#define DEVICE_SITE(name, size) BLOCK_SITE(name, hipMalloc(&made, size), size)

static SITE void plain(void)
{
    size_t pitch;
    hipPitchedPtr cube;
    OK(hipFree(releasing(BLOCK(hipMalloc(&made, 100), 100))));
    BLOCK(hipMalloc(&made, 3 * MIB), 3 * MIB);
    BLOCK(hipMallocPitch(&made, &pitch, 1000, 30), pitch * 30);
    BLOCK(hipMallocManaged(&made, 5000, hipMemAttachGlobal), 5000);
    OK(hipFreeAsync(releasing(BLOCK(hipMallocAsync(&made, 7000, NULL), 7000)), NULL));
    OK(hipMalloc3D(&cube, (hipExtent){100, 3, 5}));
    ALLOCATED(cube.ptr, cube.pitch * 15);
    OK(hipFree(NULL));
    FAILS(hipMalloc(&cube.ptr, 2048 * MIB));
}

static SITE void arrays(void)
{
    hipChannelFormatDesc six_bytes = {16, 16, 8, 8, hipChannelFormatKindUnsigned};
    HIP_ARRAY3D_DESCRIPTOR cube = {
        .Width = 8, .Height = 4, .Depth = 2, .Format = HIP_AD_FORMAT_FLOAT, .NumChannels = 2};
    OK(hipFreeArray(releasing(BLOCK(hipMallocArray((void *)&made, &six_bytes, 30, 20, 0), 3600))));
    BLOCK(hipArray3DCreate((void *)&made, &cube), 512);
    BLOCK(hipMallocMipmappedArray((void *)&made, &six_bytes, (hipExtent){8, 4, 2}, 3, 0), 444);
}

/* Both pieces outlive their handles while they are mapped. */
static SITE void virtual_memory(void)
{
    char *range = (char *)0x700000000000;
    hipMemAllocationProp place = {.type = hipMemAllocationTypePinned,
                                  .location = {hipMemLocationTypeDevice, 0}};
    void *piece = NULL;
    for (size_t i = 0; i < 2; i++) {
        piece = BLOCK(hipMemCreate((void *)&made, MIB, &place, 0), MIB);
        OK(hipMemMap(range + i * MIB, MIB, 0, piece, 0));
        OK(hipMemRelease(piece));
    }
    releasing(piece);
    OK(hipMemUnmap(range + MIB, MIB));
}

static SITE void pinned(void)
{
    static char own[DEVICE_PAGE];
    OK(hipHostFree(releasing(BLOCK(hipHostMalloc(&made, 300, 0), 300))));
    BLOCK(hipHostMalloc(&made, 400, 0), 400);
    OK(hipHostRegister(own, sizeof own, 0));
    OK(hipHostUnregister(releasing(ALLOCATED(own, sizeof own))));
}

static hipMemPool_t pool;
static const hipMemAllocationProp PLACE_5 = {.type = hipMemAllocationTypePinned,
                                             .location = {hipMemLocationTypeDevice, 5}};
/* As later versions lay it out: type, handle type, location. */
static const uint32_t PLACE_6[8] = {hipMemAllocationTypePinned, 0, hipMemLocationTypeDevice, 6};

DEVICE_SITE(on_1, 10)
DEVICE_SITE(on_2, 20)
DEVICE_SITE(on_3, 30)
BLOCK_SITE(on_4, hipMallocFromPoolAsync(&made, 40, pool, NULL), 40)
BLOCK_SITE(on_5, hipMemCreate((void *)&made, 50, &PLACE_5, 0), 50)
BLOCK_SITE(on_6, hipMemCreate((void *)&made, 60, (const void *)PLACE_6, 0), 60)

static void *use_and_reset_3(void *unused)
{
    OK(hipSetDevice(3));
    releasing(on_3());
    OK(hipDeviceReset());
    return unused;
}

static void devices(void)
{
    hipCtx_t context;
    OK(hipSetDevice(1));
    MUST(hipSetDevice(99) != hipSuccess);
    on_1();
    OK(hipCtxCreate(&context, 0, 2));
    on_2();
    OK(hipCtxPopCurrent(&context));
    in_threads(1, use_and_reset_3);
    OK(hipMemPoolCreate(&pool, &(hipMemPoolProps){.location = {hipMemLocationTypeDevice, 4}}));
    on_4();
    on_5();
    on_6();
    on_1();
}

DEVICE_SITE(input, 4000)
DEVICE_SITE(output, 8000)
DEVICE_SITE(untouched, 100)

static void launches(void)
{
    static char stub, name[] = "_Z5scalePKfPff";
    char *from = input(), *to = output(), *neither = untouched();
    __hipRegisterFunction(NULL, &stub, name, name);
    OK(hipLaunchKernel(&stub, (dim3){1, 2, 3}, (dim3){4, 5, 6}, (void *[]){&from, &to, &neither}, 7,
                       NULL));

    hipFunction_t function;
    void *packed[DEVICE_PAGE / sizeof(void *)] = {NULL, to, neither};
    void *extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, packed, HIP_LAUNCH_PARAM_BUFFER_SIZE,
                     &(size_t){2 * sizeof *packed}, HIP_LAUNCH_PARAM_END};
    OK(hipModuleGetFunction(&function, NULL, "packed"));
    OK(hipModuleLaunchKernel(function, 1, 2, 3, 4, 5, 6, 7, NULL, NULL, extra));

    OK(hipMemcpy(to, from, 200, hipMemcpyDefault));
    OK(hipMemcpy_spt(from, packed, 64, hipMemcpyHostToDevice));
    OK(hipMemcpyPeer(to, 0, from, 0, 300));
    OK(hipMemcpy2D(to, 64, from, 32, 8, 5, hipMemcpyDefault));
    OK(hipMemcpy3D(&(hipMemcpy3DParms){.srcPtr.ptr = from, .dstPtr.ptr = to, .extent = {7, 5, 3}}));
    OK(hipMemcpyParam2D(&(hip_Memcpy2D){0}));
    OK(hipMemsetD32(to, 0, 25));
    OK(hipMemset2D(to, 64, 0, 9, 3));
    OK(hipMemset3D((hipPitchedPtr){.ptr = from}, 0, (hipExtent){2, 3, 4}));
}

BLOCK_SITE(array, hipMallocArray((void *)&made, &(hipChannelFormatDesc){.x = 8}, 100, 10, 0), 1000)

static void newer_kernels(char *block)
{
    static char stub, name[] = "by_stub";
    void *kernel, *parameters[] = {&block, NULL};
    hipFunction_t function;
    __hipRegisterFunction(NULL, &stub, name, name);
    OK(hipLaunchKernelExC(NULL, &stub, parameters));
    OK(hipLibraryGetKernel(&kernel, NULL, "from_library"));
    OK(hipKernelGetFunction(&function, kernel));
    OK(hipDrvLaunchKernelEx(NULL, function, parameters, NULL));
    OK(hipLibraryEnumerateKernels(&kernel, 1, NULL));
    OK(hipKernelGetName(&(const char *){NULL}, kernel));
    OK(hipDrvLaunchKernelEx(NULL, kernel, parameters, NULL));
    OK(hipModuleLaunchCooperativeKernelMultiDevice((void *)parameters, 1, 0));
}

static void newer_launches(void)
{
    static void *targets[64], *sources[64];
    static size_t sizes[64] = {10, 20};
    static struct batched_copy boxes[16];
    /* BPF cannot read a page that was never touched. */
    memset(targets, 0, sizeof targets), memset(sources, 0, sizeof sources),
        memset(boxes, 0, sizeof boxes);
    sizes[COUNT_OF(sizes) - 1] = 1;
    char *from = input(), *to = output();
    hipArray_t texture = (hipArray_t)array();
    newer_kernels(from);

    OK(hipMemcpyAtoD(to, texture, 1, 11));
    OK(hipMemcpyAtoHAsync(to, texture, 1, 12, NULL));
    OK(hipMemcpyDtoA(texture, 1, from, 13));
    OK(hipMemcpyHtoAAsync(texture, 1, from, 14, NULL));
    OK(hipMemcpyAtoA(texture, 1, texture, 50, 15));
    OK(hipMemcpy2DArrayToArray(texture, 1, 2, texture, 50, 3, 8, 5, hipMemcpyDefault));

    struct peer_copy peer = {{.pointer.ptr = from, .device = 1}, {.pointer.ptr = to}, {7, 5, 3}};
    OK(hipMemcpy3DPeer(&peer));
    OK(hipMemcpy3DPeerAsync(&peer, NULL));
    for (size_t i = 0; i < 2; i++) {
        sources[i] = from;
        targets[i] = to;
        boxes[i] = (struct batched_copy){{OPERAND_POINTER, .pointer = from},
                                         {OPERAND_POINTER, .pointer = to},
                                         .extent = {7, 5, 3 + i}};
    }
    OK(hipMemcpyBatchAsync(targets, sources, sizes, 2, NULL, NULL, 0, NULL, NULL));
    OK(hipMemcpy3DBatchAsync(2, boxes, NULL, 0, NULL));

    /* The width is in bytes, as in hip-tests' catch/unit/memory/hipMemsetD2D16Async.cc. */
    OK(hipMemsetD2D8(to, 64, 0, 8, 3));
    OK(hipMemsetD2D8Async(to, 64, 0, 8, 3, NULL));
    OK(hipMemsetD2D16(to, 64, 0, 8, 3));
    OK(hipMemsetD2D16Async(to, 64, 0, 8, 3, NULL));
    OK(hipMemsetD2D32(to, 64, 0, 8, 3));
    OK(hipMemsetD2D32Async(to, 64, 0, 8, 3, NULL));
}

static hipStream_t stream;

BLOCK_SITE(stream_on_1, hipMallocAsync(&made, 10, stream), 10)
BLOCK_SITE(uncaptured_on_0, hipMallocAsync(&made, 20, stream), 20)
BLOCK_SITE(pool_on_host, hipMallocFromPoolAsync(&made, 30, pool, stream), 30)
BLOCK_SITE(pool_on_2, hipMallocFromPoolAsync(&made, 40, pool, stream), 40)

/* As hipMallocAsync chooses the device in AMD's hipamd/src/hip_mempool.cpp. */
static void streams(void)
{
    hipStream_t made[4];
    OK(hipSetDevice(1));
    OK(hipStreamCreate(&made[0]));
    OK(hipStreamCreateWithFlags(&made[1], 0));
    OK(hipStreamCreateWithPriority(&made[2], 0, -1));
    OK(hipExtStreamCreateWithCUMask(&made[3], 1, &(uint32_t){1}));
    OK(hipSetDevice(0));
    for (size_t i = 0; i < COUNT_OF(made); i++) {
        stream = made[i];
        stream_on_1();
        OK(hipStreamDestroy(stream));
    }
    stream = NULL;
    hipMemLocation node = {LOCATION_HOST_NUMA, 1}, device = {hipMemLocationTypeDevice, 2};
    OK(hipMemPoolCreate(&pool, &(hipMemPoolProps){hipMemAllocationTypePinned, .location = node}));
    pool_on_host();
    OK(hipMemGetDefaultMemPool(&pool, &node, hipMemAllocationTypePinned));
    pool_on_host();
    OK(hipMemGetMemPool(&pool, &device, hipMemAllocationTypePinned));
    pool_on_2();
}

/* Adds five nodes. A stream joins as in hipStreamWaitEvent of hipamd/src/hip_stream.cpp. */
static void captures(void)
{
    hipStream_t origin;
    hipEvent_t event;
    void *address;
    OK(hipStreamCreate(&origin));
    OK(hipStreamCreate(&stream));
    OK(hipEventCreate(&event));
    for (int is_newer = 0; is_newer < 2; is_newer++) {
        hipStreamCaptureMode mode = hipStreamCaptureModeRelaxed;
        OK(is_newer ? hipStreamBeginCaptureToGraph(origin, NULL, NULL, NULL, 0, mode)
                    : hipStreamBeginCapture(origin, mode));
        OK(hipMallocAsync(&address, MIB, origin));
        uncaptured_on_0();
        OK(is_newer ? hipEventRecordWithFlags(event, origin, 0) : hipEventRecord(event, origin));
        OK(hipStreamWaitEvent(stream, event, 0));
        OK(hipMallocAsync(&address, MIB, stream));
        OK(hipEventRecord(event, stream));
        OK(hipStreamWaitEvent(origin, event, 0));
        OK(hipStreamEndCapture(origin, &(hipGraph_t){NULL}));
    }
    OK(hipGraphAddNode(NULL, NULL, NULL, 0, &(int){NODE_ALLOCATES}));
    OK(hipGraphAddNode(NULL, NULL, NULL, 0, &(int){hipGraphNodeTypeEmpty}));
}

SCENARIOS(SCENARIO(plain), SCENARIO(arrays), SCENARIO(virtual_memory), SCENARIO(pinned),
          SCENARIO(devices), SCENARIO(launches), SCENARIO(newer_launches), SCENARIO(streams),
          SCENARIO(captures))
