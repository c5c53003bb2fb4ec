/* A double of libamdhip64, compiled against AMD's headers. Like the real one, it calls HSA. */
#include <hip/hip_runtime_api.h>

#define DOUBLE_STATUS hipError_t
#include "../device_double.h"
#include "undeclared.h"

#define PITCHED(width) (((width) + 511) / 512 * 512)
#define TAKE(out, size)                                                               \
    hsa_amd_memory_pool_allocate((hsa_amd_memory_pool_t){0}, (size) + DEVICE_PAGE, 0, \
                                 (void **)(out))
#define HANDLE(out) take_from(0x600000000000, out, 0)

#include "newer.h"

// clang-format off
DOES(TAKE(ptr, size), hipMalloc, void **ptr, size_t size)
DOES(TAKE(dev_ptr, size), hipMallocManaged, void **dev_ptr, size_t size, unsigned flags)
DOES(TAKE(ptr, size), hipHostMalloc, void **ptr, size_t size, unsigned flags)
DOES(TAKE(dev_ptr, size), hipMallocAsync, void **dev_ptr, size_t size, hipStream_t stream)
DOES(TAKE(dev_ptr, size), hipMallocFromPoolAsync, void **dev_ptr, size_t size, hipMemPool_t mem_pool, hipStream_t stream)
DOES(TAKE(ptr, (*pitch = PITCHED(width)) * height), hipMallocPitch, void **ptr, size_t *pitch, size_t width, size_t height)
DOES(TAKE(&pitchedDevPtr->ptr, (pitchedDevPtr->pitch = PITCHED(extent.width)) * extent.height * extent.depth), hipMalloc3D, hipPitchedPtr *pitchedDevPtr, hipExtent extent)
DOES(TAKE(handle, size), hipMemCreate, hipMemGenericAllocationHandle_t *handle, size_t size, const hipMemAllocationProp *prop, unsigned long long flags)
DOES(hsa_amd_memory_pool_free(ptr), hipFree, void *ptr)
DOES(hsa_amd_memory_pool_free(ptr), hipHostFree, void *ptr)
DOES(hsa_amd_memory_lock(hostPtr, sizeBytes, NULL, 0, NULL), hipHostRegister, void *hostPtr, size_t sizeBytes, unsigned flags)
DOES(hsa_amd_memory_unlock(hostPtr), hipHostUnregister, void *hostPtr)
DOES(hsa_memory_copy(dst, src, sizeBytes), hipMemcpy, void *dst, const void *src, size_t sizeBytes, hipMemcpyKind kind)
DOES(deviceId < 8 ? 0 : REFUSED, hipSetDevice, int deviceId)

DOES(HANDLE(array), hipMallocArray, hipArray **array, const hipChannelFormatDesc *desc, size_t width, size_t height, unsigned flags)
DOES(HANDLE(mipmappedArray), hipMallocMipmappedArray, hipMipmappedArray_t *mipmappedArray, const hipChannelFormatDesc *desc, hipExtent extent, unsigned numLevels, unsigned flags)
DOES(HANDLE(array), hipArray3DCreate, hipArray **array, const HIP_ARRAY3D_DESCRIPTOR *pAllocateArray)
DOES(HANDLE(mem_pool), hipMemPoolCreate, hipMemPool_t *mem_pool, const hipMemPoolProps *pool_props)
DOES(HANDLE(ctx), hipCtxCreate, hipCtx_t *ctx, unsigned flags, hipDevice_t device)
DOES(HANDLE(function), hipModuleGetFunction, hipFunction_t *function, hipModule_t module, const char *kname)

/* These succeed only if the arguments on the stack have come through the hook. */
DOES(sharedMemBytes != 7, hipLaunchKernel, const void *function_address, dim3 numBlocks, dim3 dimBlocks, void **args, size_t sharedMemBytes, hipStream_t stream)
DOES(sharedMemBytes != 7 || !extra, hipModuleLaunchKernel, hipFunction_t f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ, unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ, unsigned sharedMemBytes, hipStream_t stream, void **kernelParams, void **extra)
DOES(extent.depth != 4, hipMemset3D, hipPitchedPtr pitchedDevPtr, int value, hipExtent extent)
DOES(kind != hipMemcpyDefault, hipMemcpy2D, void *dst, size_t dpitch, const void *src, size_t spitch, size_t width, size_t height, hipMemcpyKind kind)

DOES(HANDLE(stream), hipStreamCreate, hipStream_t *stream)
DOES(HANDLE(stream), hipStreamCreateWithFlags, hipStream_t *stream, unsigned flags)
DOES(HANDLE(stream), hipStreamCreateWithPriority, hipStream_t *stream, unsigned flags, int priority)
DOES(HANDLE(stream), hipExtStreamCreateWithCUMask, hipStream_t *stream, uint32_t cuMaskSize, const uint32_t *cuMask)
DOES(HANDLE(event), hipEventCreate, hipEvent_t *event)
DOES_NOTHING(hipStreamDestroy, hipStream_t stream)
DOES_NOTHING(hipStreamBeginCapture, hipStream_t stream, hipStreamCaptureMode mode)
DOES_NOTHING(hipStreamEndCapture, hipStream_t stream, hipGraph_t *pGraph)
DOES_NOTHING(hipEventRecord, hipEvent_t event, hipStream_t stream)
DOES_NOTHING(hipStreamWaitEvent, hipStream_t stream, hipEvent_t event, unsigned flags)

DOES_NOTHING(hipFreeAsync, void *dev_ptr, hipStream_t stream)
DOES_NOTHING(hipFreeArray, hipArray *array)
DOES_NOTHING(hipDeviceReset, void)
DOES_NOTHING(hipCtxPopCurrent, hipCtx_t *ctx)
DOES_NOTHING(hipMemMap, void *ptr, size_t size, size_t offset, hipMemGenericAllocationHandle_t handle, unsigned long long flags)
DOES_NOTHING(hipMemUnmap, void *ptr, size_t size)
DOES_NOTHING(hipMemRelease, hipMemGenericAllocationHandle_t handle)
DOES_NOTHING(hipMemcpy_spt, void *dst, const void *src, size_t sizeBytes, hipMemcpyKind kind)
DOES_NOTHING(hipMemcpyPeer, void *dst, int dstDeviceId, const void *src, int srcDeviceId, size_t sizeBytes)
DOES_NOTHING(hipMemcpy3D, const struct hipMemcpy3DParms *p)
DOES_NOTHING(hipMemcpyParam2D, const hip_Memcpy2D *pCopy)
DOES_NOTHING(hipMemsetD32, hipDeviceptr_t dest, int value, size_t count)
DOES_NOTHING(hipMemset2D, void *dst, size_t pitch, int value, size_t width, size_t height)

#undef DOUBLE_STATUS
#define DOUBLE_STATUS int
DOES_NOTHING(__hipRegisterFunction, void *modules, const void *stub, char *function, const char *name)
// clang-format on
