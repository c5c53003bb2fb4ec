/*
 * No package has Ascend's headers, so these declarations are our own. They follow acl_rt.h and
 * pkg_inc/runtime of hicann/runtime (681ef7610), and pkg_inc of hicann/driver (ef377e9).
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define DOUBLE_STATUS int
#define HAL_KIND (15 << 10)
#define HAL_DEVICE (1 << 10)
#define HAL_HOST (2 << 10)
#define HAL_MANAGED (7 << 10)
#define HAL_UNKNOWN (15 << 10)
#define HAL_HUGE_PAGES (1 << 17)

struct acl_place {
    uint32_t handle_type, allocation_type, attribute, device, side;
    uint64_t reserved;
};

struct acl_pool {
    uint32_t allocation_type, handle_type, device, side;
    size_t limit;
    char reserved[32];
};

struct hal_place {
    uint32_t side, device, module, page_type, memory_type;
    uint64_t reserved;
};

struct launch_arguments {
    void *words, *host_inputs;
    uint32_t size, tiling[2];
    uint16_t host_input_count;
    uint8_t has_tiling, is_on_device;
};

struct event {
    int process;
    uint32_t group, id, subevent, size;
    void *message;
};

struct event_reply {
    void *buffer;
    uint32_t room, size;
};

// clang-format off
char *mmSysGetEnv(int id);
int aclInit(const char *settings);
int aclrtMallocForTaskScheduler(void **out, size_t size, int policy, void *settings);
int aclrtMemAllocManaged(void **out, uint64_t size, uint32_t flags);
int aclrtFreeWithDevSync(void *block);
int aclrtFreeHostWithDevSync(void *block);
int aclrtMemPoolCreate(void **pool, const struct acl_pool *settings);
int aclrtMemPoolMallocAsync(void **out, size_t size, void *pool, void *stream);
int aclrtMemPoolFreeAsync(void *block, void *stream);
int aclrtMemRetainAllocationHandle(void *address, void **handle);
int aclrtLaunchKernelWithArgsArray(void *function, uint32_t blocks, void *stream, void *settings, void **arguments);
int aclrtMemcpyBatchV2(void **to, size_t *rooms, void **from, size_t *sizes, size_t count, void *attributes, size_t *indexes, size_t attribute_count);
int aclrtMemcpyBatchAsyncV2(void **to, size_t *rooms, void **from, size_t *sizes, size_t count, void *attributes, size_t *indexes, size_t attribute_count, void *stream);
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
int rtGetDeviceCount(int32_t *count);
int rtMalloc(void **out, uint64_t size, uint64_t hal_kind);
int rtMallocPhysical(void **handle, size_t size, struct hal_place *place, uint64_t flags);
int rtCtxCreateEx(void **context, uint32_t flags, int32_t device);
int rtCtxGetCurrent(void **context);
int rtCtxSetCurrent(void *context);
int rtDeviceResetForce(int32_t device);
int rtBinaryGetFunctionByName(void *binary, const char *name, void **function);
int rtsFuncGetByName(void *binary, const char *name, void **function);
int rtLaunchKernelWithArgsArray(void *function, uint32_t blocks, void *stream, void *settings, void **arguments);
int rtsLaunchKernelWithHostArgs(void *function, uint32_t blocks, void *stream, void *settings, void *arguments, uint32_t size, void *holders, uint32_t count);
int rtsLaunchKernelWithConfig(void *function, uint32_t blocks, void *stream, void *settings, void *arguments, void *reserved);
int rtsLaunchKernelWithDevArgs(void *function, uint32_t blocks, void *stream, void *settings, const void *arguments, uint32_t size, void *reserved);
int rtLaunchKernelByFuncHandle(void *function, uint32_t blocks, void *arguments, void *stream);
int rtLaunchKernelByFuncHandleV2(void *function, uint32_t blocks, void *arguments, void *stream, const void *settings);
int rtLaunchKernelByFuncHandleV3(void *function, uint32_t blocks, const struct launch_arguments *arguments, void *stream, const void *settings);
int rtSetDevice(int32_t device);
int rtDeviceReset(int32_t device);
int rtFunctionRegister(void *binary, const void *stub, const char *name, const void *details, uint32_t mode);
int rtKernelLaunch(const void *stub, uint32_t blocks, void *arguments, uint32_t size, void *shared, void *stream);
int rtKernelLaunchWithFlagV2(const void *stub, uint32_t blocks, struct launch_arguments *arguments, void *shared, void *stream, uint32_t flags, const void *settings);
int rtKernelLaunchWithHandleV2(void *binary, uint64_t tiling, uint32_t blocks, struct launch_arguments *arguments, void *shared, void *stream, const void *settings);
int halMemAlloc(void **out, uint64_t size, uint64_t flags);
int halMemCreate(void **handle, size_t size, const struct hal_place *place, uint64_t flags);
int halMemRetainAllocationHandle(void **handle, void *address);
int halEschedSubmitEventSync(uint32_t device, struct event *event, int timeout, struct event_reply *reply);
int drvMemDeviceClose(uint32_t device);
int drvGetPlatformInfo(uint32_t *info);
int halMemFree(void *block);
int halMemRelease(void *handle);
int halMemMap(void *address, size_t size, size_t offset, void *handle, uint64_t flags);
int halMemUnmap(void *address);
// clang-format on
