/*
 * The calls of HIP that came after ROCm 5.2. These declarations are our own, and follow
 * hip_table_interface.cpp, hip_library.cpp and driver_types.h of AMD's ROCm/rocm-systems. The
 * double includes this file to define the calls, and their user to declare them.
 */
#pragma once

#include <hip/hip_runtime_api.h>

#define LOCATION_HOST_NUMA 3
#define OPERAND_POINTER 1
#define NODE_ALLOCATES 10

#if HIP_VERSION_MAJOR == 5 && HIP_VERSION_MINOR < 5
typedef void hipFunctionLaunchParams;
#endif

/* hipMemcpy3DPeerParms */
struct peer_copy {
    struct {
        hipArray_t array;
        hipPos position;
        hipPitchedPtr pointer;
        int device;
    } source, target;
    hipExtent extent;
};

/* hipMemcpy3DBatchOp */
struct batched_copy {
    struct {
        int type;
        void *pointer;
        size_t row_length, layer_height;
        hipMemLocation hint;
    } source, target;
    hipExtent extent;
    int order;
    unsigned flags;
};

#ifdef DOES
#define NEWER(result, name, ...)  \
    hipError_t name(__VA_ARGS__); \
    DOES(result, name, __VA_ARGS__)
#else
#define NEWER(result, name, ...) hipError_t name(__VA_ARGS__);
#endif

// clang-format off
NEWER(0, hipLaunchKernelExC, const void *config, const void *fPtr, void **args)
NEWER(0, hipDrvLaunchKernelEx, const void *config, hipFunction_t f, void **params, void **extra)
NEWER(0, hipModuleLaunchCooperativeKernelMultiDevice, hipFunctionLaunchParams *launchParamsList, unsigned numDevices, unsigned flags)
NEWER(0, hipMemcpyAtoD, void *dst, hipArray_t src, size_t srcOffset, size_t bytes)
NEWER(0, hipMemcpyDtoA, hipArray_t dst, size_t dstOffset, void *src, size_t bytes)
NEWER(0, hipMemcpyAtoA, hipArray_t dst, size_t dstOffset, hipArray_t src, size_t srcOffset, size_t bytes)
NEWER(0, hipMemcpyAtoHAsync, void *dst, hipArray_t src, size_t srcOffset, size_t bytes, hipStream_t stream)
NEWER(0, hipMemcpyHtoAAsync, hipArray_t dst, size_t dstOffset, const void *src, size_t bytes, hipStream_t stream)
NEWER(0, hipMemcpy2DArrayToArray, hipArray_t dst, size_t dstX, size_t dstY, hipArray_t src, size_t srcX, size_t srcY, size_t width, size_t height, hipMemcpyKind kind)
NEWER(0, hipMemcpy3DPeer, struct peer_copy *copy)
NEWER(0, hipMemcpy3DPeerAsync, struct peer_copy *copy, hipStream_t stream)
NEWER(0, hipMemcpyBatchAsync, void **dsts, void **srcs, size_t *sizes, size_t count, void *attrs, size_t *attrsIdxs, size_t numAttrs, size_t *failIdx, hipStream_t stream)
NEWER(0, hipMemcpy3DBatchAsync, size_t count, struct batched_copy *copies, size_t *failIdx, unsigned long long flags, hipStream_t stream)
NEWER(0, hipStreamBeginCaptureToGraph, hipStream_t stream, hipGraph_t graph, const hipGraphNode_t *dependencies, const void *edges, size_t count, hipStreamCaptureMode mode)
NEWER(0, hipEventRecordWithFlags, hipEvent_t event, hipStream_t stream, unsigned flags)
NEWER(0, hipGraphAddNode, hipGraphNode_t *node, hipGraph_t graph, const hipGraphNode_t *dependencies, size_t count, int *type_first)
NEWER(0, hipMemsetD2D8, void *dst, size_t pitch, unsigned char value, size_t width, size_t height)
NEWER(0, hipMemsetD2D8Async, void *dst, size_t pitch, unsigned char value, size_t width, size_t height, hipStream_t stream)
NEWER(0, hipMemsetD2D16, void *dst, size_t pitch, unsigned short value, size_t width, size_t height)
NEWER(0, hipMemsetD2D16Async, void *dst, size_t pitch, unsigned short value, size_t width, size_t height, hipStream_t stream)
NEWER(0, hipMemsetD2D32, void *dst, size_t pitch, unsigned value, size_t width, size_t height)
NEWER(0, hipMemsetD2D32Async, void *dst, size_t pitch, unsigned value, size_t width, size_t height, hipStream_t stream)
NEWER(HANDLE(pool), hipMemGetMemPool, hipMemPool_t *pool, hipMemLocation *location, hipMemAllocationType type)
NEWER(HANDLE(pool), hipMemGetDefaultMemPool, hipMemPool_t *pool, hipMemLocation *location, hipMemAllocationType type)
NEWER(HANDLE(kernel), hipLibraryGetKernel, void **kernel, void *library, const char *name)
NEWER(HANDLE(function), hipKernelGetFunction, hipFunction_t *function, void *kernel)
NEWER(HANDLE(kernels), hipLibraryEnumerateKernels, void **kernels, unsigned count, void *library)
NEWER(!(*name = strdup("listed")), hipKernelGetName, const char **name, void *kernel)
// clang-format on
