/* A double of libascendcl. It calls what hicann/runtime's src/acl/aclrt_impl/ calls, or the HAL
 * beneath that. */
#include "../device_double.h"
#include "ascend.h"

// clang-format off
DOES(rtGetDeviceCount(&(int32_t){0}), aclInit, const char *settings)
DOES(rtMalloc(out, size + 32, HAL_DEVICE), aclrtMalloc, void **out, size_t size, int policy)
DOES(rtMalloc(out, size, HAL_DEVICE), aclrtMallocForTaskScheduler, void **out, size_t size, int policy, void *settings)
DOES(halMemAlloc(out, size + 32, HAL_HOST), aclrtMallocHost, void **out, size_t size)
DOES(halMemAlloc(out, size, HAL_MANAGED), aclrtMemAllocManaged, void **out, uint64_t size, uint32_t flags)
DOES(halMemFree(block), aclrtFree, void *block)
DOES(halMemFree(block), aclrtFreeHost, void *block)
DOES(halMemFree(block), aclrtFreeWithDevSync, void *block)
DOES(halMemFree(block), aclrtFreeHostWithDevSync, void *block)
DOES(take_from(0x600000000000, pool, 0), aclrtMemPoolCreate, void **pool, const struct acl_pool *settings)
DOES(size ? take_from(0x610000000000, out, size) : 0, aclrtMemPoolMallocAsync, void **out, size_t size, void *pool, void *stream)
DOES_NOTHING(aclrtMemPoolFreeAsync, void *block, void *stream)
DOES(rtMallocPhysical(handle, size, &(struct hal_place){.side = place->side, .device = place->device}, 0), aclrtMallocPhysical, void **handle, size_t size, const struct acl_place *place, uint64_t flags)
DOES(halMemRetainAllocationHandle(handle, address), aclrtMemRetainAllocationHandle, void *address, void **handle)
DOES(halMemRelease(handle), aclrtFreePhysical, void *handle)
DOES(halMemMap(address, size, offset, handle, flags), aclrtMapMem, void *address, size_t size, size_t offset, void *handle, uint64_t flags)
DOES(halMemUnmap(address), aclrtUnmapMem, void *address)
DOES(rtSetDevice(device), aclrtSetDevice, int32_t device)
DOES(rtDeviceReset(device), aclrtResetDevice, int32_t device)
DOES(rtDeviceResetForce(device), aclrtResetDeviceForce, int32_t device)
DOES(rtCtxCreateEx(context, 0, device), aclrtCreateContext, void **context, int32_t device)
DOES(rtCtxGetCurrent(context), aclrtGetCurrentContext, void **context)
DOES(rtCtxSetCurrent(context), aclrtSetCurrentContext, void *context)
DOES(rtsFuncGetByName(binary, name, function), aclrtBinaryGetFunction, void *binary, const char *name, void **function)
DOES(rtLaunchKernelByFuncHandleV3(function, blocks, &(struct launch_arguments){(void *)arguments, .size = size, .is_on_device = 1}, stream, NULL), aclrtLaunchKernel, void *function, uint32_t blocks, const void *arguments, size_t size, void *stream)
DOES(rtsLaunchKernelWithHostArgs(function, blocks, stream, settings, arguments, size, holders, count), aclrtLaunchKernelWithHostArgs, void *function, uint32_t blocks, void *stream, void *settings, void *arguments, size_t size, void *holders, size_t count)
DOES(rtLaunchKernelWithArgsArray(function, blocks, stream, settings, arguments), aclrtLaunchKernelWithArgsArray, void *function, uint32_t blocks, void *stream, void *settings, void **arguments)
DOES_NOTHING(aclrtMemcpy, void *to, size_t room, const void *from, size_t size, int kind)
DOES_NOTHING(aclrtMemcpy2d, void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height, int kind)
DOES_NOTHING(aclrtMemcpyBatchV2, void **to, size_t *rooms, void **from, size_t *sizes, size_t count, void *attributes, size_t *indexes, size_t attribute_count)
DOES_NOTHING(aclrtMemcpyBatchAsyncV2, void **to, size_t *rooms, void **from, size_t *sizes, size_t count, void *attributes, size_t *indexes, size_t attribute_count, void *stream)
DOES_NOTHING(aclrtMemset, void *to, size_t room, int32_t value, size_t size)
// clang-format on
