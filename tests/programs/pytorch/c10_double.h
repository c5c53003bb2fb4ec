/* A double of the functions through which PyTorch's device allocators report to its profiler. */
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

void reportMemoryUsageToProfiler(void *block, int64_t size, total used, total reserved, Device);
void reportOutOfMemoryToProfiler(int64_t size, total used, total reserved, Device);

} // namespace c10
