// What the Sanitizer API calls on the device, before each load and store of a patched module.
#include <sanitizer_patching.h>

#include "abi/device_spool.h"

static __device__ __forceinline__ SanitizerPatchResult store(void *data, uint64_t pc,
                                                             uint64_t address, uint32_t bytes,
                                                             uint32_t flags, device_space space)
{
    device_buffer *buffer = static_cast<device_buffer *>(data);
    if (!buffer || (flags & SANITIZER_MEMORY_DEVICE_FLAG_PREFETCH))
        return SANITIZER_PATCH_SUCCESS;
    unsigned long long index = atomicAdd(&buffer->made, 1);
    if (index >= buffer->capacity)
        return SANITIZER_PATCH_SUCCESS;
    device_access &access = reinterpret_cast<device_access *>(buffer + 1)[index];
    access.address = address;
    access.pc = pc;
    access.block_x = blockIdx.x;
    access.block_y = blockIdx.y;
    access.block_z = blockIdx.z;
    access.thread_x = threadIdx.x;
    access.thread_y = threadIdx.y;
    access.thread_z = threadIdx.z;
    access.bytes = bytes;
    access.direction = (flags & SANITIZER_MEMORY_DEVICE_FLAG_READ ? DEVICE_READ : 0) |
                       (flags & SANITIZER_MEMORY_DEVICE_FLAG_WRITE ? DEVICE_WRITE : 0);
    access.space = space;
    return SANITIZER_PATCH_SUCCESS;
}

#define ACCESS_PATCH(name, space)                                                             \
    extern "C" __device__ __noinline__ SanitizerPatchResult name(                             \
        void *data, uint64_t pc, void *address, uint32_t bytes, uint32_t flags, const void *) \
    {                                                                                         \
        return store(data, pc, (uint64_t)address, bytes, flags, space);                       \
    }

ACCESS_PATCH(memtrace_global_access, DEVICE_GLOBAL)
ACCESS_PATCH(memtrace_shared_access, DEVICE_SHARED)
ACCESS_PATCH(memtrace_local_access, DEVICE_LOCAL)

extern "C" __device__ __noinline__ SanitizerPatchResult memtrace_async_copy(void *data, uint64_t pc,
                                                                            void *from, uint32_t to,
                                                                            uint32_t bytes)
{
    if (from)
        store(data, pc, (uint64_t)from, bytes, SANITIZER_MEMORY_DEVICE_FLAG_READ, DEVICE_GLOBAL);
    return store(data, pc, to, bytes, SANITIZER_MEMORY_DEVICE_FLAG_WRITE, DEVICE_SHARED);
}
