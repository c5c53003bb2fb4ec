/*
 * No package has Ascend's headers, so these declarations are our own, after its public sources. A
 * mistake that they share with the probe rows would go unnoticed.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define DOUBLE_STATUS int
#define HAL_DEVICE (1 << 10)
#define HAL_HOST (2 << 10)
#define HAL_UNKNOWN (15 << 10)
#define HAL_HUGE_PAGES (1 << 17)

struct acl_place {
    uint32_t handle_type, allocation_type, attribute, device, side;
    uint64_t reserved;
};

struct hal_place {
    uint32_t side, device, module, page_type, memory_type;
    uint64_t reserved;
};

struct launch_arguments {
    void *words, *host_inputs;
    uint32_t size;
};

// clang-format off
int aclrtMalloc(void **out, size_t size, int policy);
int aclrtMallocHost(void **out, size_t size);
int aclrtFree(void *block);
int aclrtFreeHost(void *block);
int aclrtMallocPhysical(void **handle, size_t size, const struct acl_place *place, uint64_t flags);
int aclrtFreePhysical(void *handle);
int aclrtMapMem(void *address, size_t size, size_t offset, void *handle, uint64_t flags);
int aclrtUnmapMem(void *address);
int aclrtSetDevice(int32_t device);
int aclrtResetDevice(int32_t device);
int aclrtResetDeviceForce(int32_t device);
int aclrtCreateContext(void **context, int32_t device);
int aclrtGetCurrentContext(void **context);
int aclrtBinaryGetFunction(void *binary, const char *name, void **function);
int aclrtLaunchKernel(void *function, uint32_t blocks, const void *arguments, size_t size, void *stream);
int aclrtLaunchKernelWithHostArgs(void *function, uint32_t blocks, void *stream, void *settings, void *arguments, size_t size, void *holders, size_t count);
int aclrtSetCurrentContext(void *context);
int aclrtMemcpy(void *to, size_t room, const void *from, size_t size, int kind);
int aclrtMemcpy2d(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height, int kind);
int aclrtMemset(void *to, size_t room, int32_t value, size_t size);
int rtSetDevice(int32_t device);
int rtDeviceReset(int32_t device);
int rtFunctionRegister(void *binary, const void *stub, const char *name, const void *details, uint32_t mode);
int rtKernelLaunch(const void *stub, uint32_t blocks, void *arguments, uint32_t size, void *shared, void *stream);
int rtKernelLaunchWithFlagV2(const void *stub, uint32_t blocks, struct launch_arguments *arguments, void *shared, void *stream, uint32_t flags, const void *settings);
int rtKernelLaunchWithHandleV2(void *binary, uint64_t tiling, uint32_t blocks, struct launch_arguments *arguments, void *shared, void *stream, const void *settings);
int halMemAlloc(void **out, uint64_t size, uint64_t flags);
int halMemCreate(void **handle, size_t size, const struct hal_place *place, uint64_t flags);
int halMemFree(void *block);
int halMemRelease(void *handle);
int halMemMap(void *address, size_t size, size_t offset, void *handle, uint64_t flags);
int halMemUnmap(void *address);
// clang-format on
