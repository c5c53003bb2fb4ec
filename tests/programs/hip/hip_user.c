/* Calls HIP, for the double. */
#include <hip/hip_runtime_api.h>

#include "../device_user.h"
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
    static char own[PAGE];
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
    void *packed[PAGE / sizeof(void *)] = {NULL, to, neither};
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

SCENARIOS(SCENARIO(plain), SCENARIO(arrays), SCENARIO(virtual_memory), SCENARIO(pinned),
          SCENARIO(devices), SCENARIO(launches))
