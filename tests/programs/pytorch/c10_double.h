/*
 * A double of the functions through which PyTorch's caching allocators report to its profiler. It
 * follows c10/core/Allocator.h and c10/core/Device.h.
 */
#pragma once

#include <cstddef>
#include <cstdint>

namespace c10
{

#ifdef SIGNED_TOTALS
using total = int64_t;
#else
using total = size_t;
#endif

enum DeviceType : int8_t {
    CPU = 0,
    CUDA = 1,
    HIP = 6,
    XPU = 12,
    MPS = 13
};

struct Device {
    DeviceType type;
    int8_t index;
};

__attribute__((visibility("default"))) void
reportMemoryUsageToProfiler(void *block, int64_t size, total used, total reserved, Device);
__attribute__((visibility("default"))) void reportOutOfMemoryToProfiler(int64_t size, total used,
                                                                        total reserved, Device);

} // namespace c10
