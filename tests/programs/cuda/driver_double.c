/*
 * A double of libcuda, compiled against NVIDIA's cuda.h and following its comments, as the library
 * has no public source. It hands out addresses with nothing behind them, and refuses more than
 * DEVICE_BYTES.
 */
#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

#include "../truth.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define DEVICE_BYTES (1024 * MIB)
#define PITCH 512
/* For a call whose effect a program cannot see. */
#define DOES_NOTHING(name, ...)     \
    SITE CUresult name(__VA_ARGS__) \
    {                               \
        return succeed();           \
    }
#define YIELDS(name, out, size, ...) \
    SITE CUresult name(__VA_ARGS__)  \
    {                                \
        return take(out, size);      \
    }

static SITE CUresult succeed(void)
{
    return CUDA_SUCCESS;
}

static SITE CUresult take(void *out, size_t size)
{
    static uint64_t next = UINT64_C(0x500000000000);
    if (size > DEVICE_BYTES)
        return CUDA_ERROR_OUT_OF_MEMORY;
    uint64_t address = __atomic_fetch_add(&next, (size + DEVICE_PAGE) / DEVICE_PAGE * DEVICE_PAGE,
                                          __ATOMIC_RELAXED);
    memcpy(out, &address, sizeof address);
    return CUDA_SUCCESS;
}

static char primaries[8];

SITE CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    *pctx = (CUcontext)&primaries[dev];
    return succeed();
}

SITE CUresult cuMemAllocPitch(CUdeviceptr *dptr, size_t *pPitch, size_t WidthInBytes, size_t Height,
                              unsigned ElementSizeBytes)
{
    *pPitch = (WidthInBytes + PITCH - 1) / PITCH * PITCH;
    return take(dptr, *pPitch * Height);
}

/* It succeeds only if the arguments on the stack have come through the hook. */
SITE CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                             unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                             unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                             void **extra)
{
    bool intact = blockDimZ == 6 && sharedMemBytes == 7 && hStream == CU_STREAM_LEGACY &&
                  !kernelParams != !extra;
    return intact ? succeed() : CUDA_ERROR_INVALID_VALUE;
}

/* Enumeration gives handles and no names. */
SITE CUresult cuModuleEnumerateFunctions(CUfunction *functions, unsigned numFunctions, CUmodule mod)
{
    *functions = (CUfunction)strdup("listed_function");
    return succeed();
}

SITE CUresult cuLibraryEnumerateKernels(CUkernel *kernels, unsigned numKernels, CUlibrary lib)
{
    *kernels = (CUkernel)strdup("listed_kernel");
    return succeed();
}

SITE CUresult cuFuncGetName(const char **name, CUfunction hfunc)
{
    *name = (const char *)hfunc;
    return succeed();
}

SITE CUresult cuKernelGetName(const char **name, CUkernel hfunc)
{
    *name = (const char *)hfunc;
    return succeed();
}

/* Only for a primary context that is named. */
SITE CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext ctx)
{
    *device = (CUdevice)((char *)ctx - primaries);
    return succeed();
}

// clang-format off
YIELDS(cuStreamCreate, phStream, 0, CUstream *phStream, unsigned Flags)
YIELDS(cuStreamCreateWithPriority, phStream, 0, CUstream *phStream, unsigned flags, int priority)
YIELDS(cuEventCreate, phEvent, 0, CUevent *phEvent, unsigned Flags)
YIELDS(cuGreenCtxCreate, phCtx, 0, CUgreenCtx *phCtx, CUdevResourceDesc desc, CUdevice dev, unsigned flags)
YIELDS(cuGreenCtxStreamCreate, phStream, 0, CUstream *phStream, CUgreenCtx greenCtx, unsigned flags, int priority)
YIELDS(cuCtxFromGreenCtx, pContext, 0, CUcontext *pContext, CUgreenCtx hCtx)
YIELDS(cuMemGetDefaultMemPool, pool_out, 0, CUmemoryPool *pool_out, CUmemLocation *location, CUmemAllocationType type)
YIELDS(cuMemGetMemPool, pool, 0, CUmemoryPool *pool, CUmemLocation *location, CUmemAllocationType type)
YIELDS(cuDeviceGetDefaultMemPool, pool_out, 0, CUmemoryPool *pool_out, CUdevice dev)
YIELDS(cuCtxCreate, pctx, 0, CUcontext *pctx, CUctxCreateParams *ctxCreateParams, unsigned flags, CUdevice dev)
YIELDS(cuMemAlloc, dptr, bytesize, CUdeviceptr *dptr, size_t bytesize)
YIELDS(cuMemAllocManaged, dptr, bytesize, CUdeviceptr *dptr, size_t bytesize, unsigned flags)
YIELDS(cuMemAllocHost, pp, bytesize, void **pp, size_t bytesize)
YIELDS(cuMemHostAlloc, pp, bytesize, void **pp, size_t bytesize, unsigned Flags)
YIELDS(cuMemAllocAsync, dptr, bytesize, CUdeviceptr *dptr, size_t bytesize, CUstream hStream)
YIELDS(cuMemAllocFromPoolAsync, dptr, bytesize, CUdeviceptr *dptr, size_t bytesize, CUmemoryPool pool, CUstream hStream)
YIELDS(cuMemPoolCreate, pool, 0, CUmemoryPool *pool, const CUmemPoolProps *poolProps)
YIELDS(cuMemCreate, handle, size, CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *prop, unsigned long long flags)
YIELDS(cuMemAddressReserve, ptr, size, CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr addr, unsigned long long flags)
YIELDS(cuArrayCreate, pHandle, 0, CUarray *pHandle, const CUDA_ARRAY_DESCRIPTOR *pAllocateArray)
YIELDS(cuArray3DCreate, pHandle, 0, CUarray *pHandle, const CUDA_ARRAY3D_DESCRIPTOR *pAllocateArray)
YIELDS(cuMipmappedArrayCreate, pHandle, 0, CUmipmappedArray *pHandle, const CUDA_ARRAY3D_DESCRIPTOR *pMipmappedArrayDesc, unsigned numMipmapLevels)
YIELDS(cuModuleGetFunction, hfunc, 0, CUfunction *hfunc, CUmodule hmod, const char *name)
YIELDS(cuLibraryGetKernel, pKernel, 0, CUkernel *pKernel, CUlibrary library, const char *name)
YIELDS(cuKernelGetFunction, pFunc, 0, CUfunction *pFunc, CUkernel kernel)

DOES_NOTHING(cuCtxDestroy, CUcontext ctx)
DOES_NOTHING(cuCtxSetCurrent, CUcontext ctx)
DOES_NOTHING(cuCtxPushCurrent, CUcontext ctx)
DOES_NOTHING(cuCtxPopCurrent, CUcontext *pctx)
DOES_NOTHING(cuDevicePrimaryCtxRelease, CUdevice dev)
DOES_NOTHING(cuDevicePrimaryCtxReset, CUdevice dev)
DOES_NOTHING(cuMemFree, CUdeviceptr dptr)
DOES_NOTHING(cuMemFreeAsync, CUdeviceptr dptr, CUstream hStream)
DOES_NOTHING(cuMemFreeHost, void *p)
DOES_NOTHING(cuMemHostRegister, void *p, size_t bytesize, unsigned Flags)
DOES_NOTHING(cuMemHostUnregister, void *p)
DOES_NOTHING(cuMemMap, CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle, unsigned long long flags)
DOES_NOTHING(cuMemUnmap, CUdeviceptr ptr, size_t size)
DOES_NOTHING(cuMemRelease, CUmemGenericAllocationHandle handle)
DOES_NOTHING(cuArrayDestroy, CUarray hArray)
DOES_NOTHING(cuGraphAddMemAllocNode, CUgraphNode *phGraphNode, CUgraph hGraph, const CUgraphNode *dependencies, size_t numDependencies, CUDA_MEM_ALLOC_NODE_PARAMS *nodeParams)
DOES_NOTHING(cuLaunchKernelEx, const CUlaunchConfig *config, CUfunction f, void **kernelParams, void **extra)
DOES_NOTHING(cuMemcpyHtoD, CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount)
DOES_NOTHING(cuMemcpyDtoDAsync, CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream)
DOES_NOTHING(cuMemcpyPeer, CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice, CUcontext srcContext, size_t ByteCount)
DOES_NOTHING(cuMemcpy2D, const CUDA_MEMCPY2D *pCopy)
DOES_NOTHING(cuMemcpy3DAsync, const CUDA_MEMCPY3D *pCopy, CUstream hStream)
DOES_NOTHING(cuMemsetD32, CUdeviceptr dstDevice, unsigned ui, size_t N)
DOES_NOTHING(cuMemsetD2D16Async, CUdeviceptr dstDevice, size_t dstPitch, unsigned short us, size_t Width, size_t Height, CUstream hStream)
DOES_NOTHING(cuGreenCtxDestroy, CUgreenCtx hCtx)
DOES_NOTHING(cuStreamDestroy, CUstream hStream)
DOES_NOTHING(cuStreamBeginCapture, CUstream hStream, CUstreamCaptureMode mode)
DOES_NOTHING(cuStreamBeginCaptureToGraph, CUstream hStream, CUgraph hGraph, const CUgraphNode *dependencies, const CUgraphEdgeData *dependencyData, size_t numDependencies, CUstreamCaptureMode mode)
DOES_NOTHING(cuStreamEndCapture, CUstream hStream, CUgraph *phGraph)
DOES_NOTHING(cuEventRecord, CUevent hEvent, CUstream hStream)
DOES_NOTHING(cuEventRecordWithFlags, CUevent hEvent, CUstream hStream, unsigned flags)
DOES_NOTHING(cuStreamWaitEvent, CUstream hStream, CUevent hEvent, unsigned Flags)
DOES_NOTHING(cuGraphAddNode, CUgraphNode *phGraphNode, CUgraph hGraph, const CUgraphNode *dependencies, const CUgraphEdgeData *dependencyData, size_t numDependencies, CUgraphNodeParams *nodeParams)
DOES_NOTHING(cuMemcpyWithAttributesAsync, CUdeviceptr dst, CUdeviceptr src, size_t size, CUmemcpyAttributes *attr, CUstream hStream)
DOES_NOTHING(cuMemcpy3DWithAttributesAsync, CUDA_MEMCPY3D_BATCH_OP *op, unsigned long long flags, CUstream hStream)
DOES_NOTHING(cuMemcpyBatchAsync, CUdeviceptr *dsts, CUdeviceptr *srcs, size_t *sizes, size_t count, CUmemcpyAttributes *attrs, size_t *attrsIdxs, size_t numAttrs, CUstream hStream)
DOES_NOTHING(cuMemcpy3DBatchAsync, size_t numOps, CUDA_MEMCPY3D_BATCH_OP *opList, unsigned long long flags, CUstream hStream)
DOES_NOTHING(cuLaunchCooperativeKernelMultiDevice, CUDA_LAUNCH_PARAMS *launchParamsList, unsigned numDevices, unsigned flags)

/* The form from before CUDA 13, which cuda.h hides. */
#undef cuGraphAddNode
CUresult cuGraphAddNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies, size_t count, CUgraphNodeParams *parameters);
DOES_NOTHING(cuGraphAddNode, CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies, size_t count, CUgraphNodeParams *parameters)
// clang-format on
