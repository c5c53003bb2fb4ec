/* A double of libascendcl, which calls the libraries beneath it. Its declarations are our own. */
#include "../device_double.h"
#include "ascend.h"

// clang-format off
DOES(halMemAlloc(out, size + 32, HAL_DEVICE), aclrtMalloc, void **out, size_t size, int policy)
DOES(halMemAlloc(out, size + 32, HAL_HOST), aclrtMallocHost, void **out, size_t size)
DOES(halMemFree(block), aclrtFree, void *block)
DOES(halMemFree(block), aclrtFreeHost, void *block)
DOES(halMemCreate(handle, size, &(struct hal_place){.side = 1}, 0), aclrtMallocPhysical, void **handle, size_t size, const struct acl_place *place, uint64_t flags)
DOES(halMemRelease(handle), aclrtFreePhysical, void *handle)
DOES(halMemMap(address, size, offset, handle, flags), aclrtMapMem, void *address, size_t size, size_t offset, void *handle, uint64_t flags)
DOES(halMemUnmap(address), aclrtUnmapMem, void *address)
DOES(rtSetDevice(device), aclrtSetDevice, int32_t device)
DOES(rtDeviceReset(device), aclrtResetDevice, int32_t device)
DOES(rtDeviceReset(device), aclrtResetDeviceForce, int32_t device)
DOES(take_from(0x600000000000, context, 0), aclrtCreateContext, void **context, int32_t device)
DOES(take_from(0x600000000000, context, 0), aclrtGetCurrentContext, void **context)
DOES(take_from(0x600000000000, function, 0), aclrtBinaryGetFunction, void *binary, const char *name, void **function)
DOES(rtKernelLaunch(function, blocks, NULL, 0, NULL, stream), aclrtLaunchKernel, void *function, uint32_t blocks, const void *arguments, size_t size, void *stream)
DOES_NOTHING(aclrtLaunchKernelWithHostArgs, void *function, uint32_t blocks, void *stream, void *settings, void *arguments, size_t size, void *holders, size_t count)
DOES_NOTHING(aclrtSetCurrentContext, void *context)
DOES_NOTHING(aclrtMemcpy, void *to, size_t room, const void *from, size_t size, int kind)
DOES_NOTHING(aclrtMemcpy2d, void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height, int kind)
DOES_NOTHING(aclrtMemset, void *to, size_t room, int32_t value, size_t size)
// clang-format on
