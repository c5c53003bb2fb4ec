/*
 * A double of a caching allocator, and a program that uses it. It makes the reports of PyTorch's
 * c10/cuda/CUDACachingAllocator.cpp and calls no runtime; c10_cuda_double.cpp does both.
 */
#include "../truth.h"
#include "c10_double.h"

static c10::Device device = {c10::CUDA, 1};
static size_t used, reserved;
static char arena[64], *next_block = arena;

namespace at::detail
{

SITE void *empty_cuda(size_t size)
{
    used += size;
    while (reserved < used)
        reserved += 20 * MIB;
    c10::reportMemoryUsageToProfiler(next_block, (int64_t)size, used, reserved, device);
    usleep(10); /* so that no two blocks are of one age */
    return next_block++;
}

} // namespace at::detail

#define TENSOR(size) ALLOCATED(at::detail::empty_cuda(size), size)

static void release(void *block, size_t size)
{
    used -= size;
    c10::reportMemoryUsageToProfiler(releasing(block), -(int64_t)size, used, reserved, device);
}

static SITE void weights()
{
    TENSOR(8 * MIB);
}

static SITE void *activations()
{
    return keep(TENSOR(17 * MIB));
}

static SITE void bias()
{
    TENSOR(MIB);
}

static SITE void huge_batch()
{
    c10::reportOutOfMemoryToProfiler(900 * MIB, used, reserved, device);
    note_failure(nullptr);
}

static void train()
{
    weights();
    void *block = activations();
    bias();
    huge_batch();
    reserved = 20 * MIB;
    release(block, 17 * MIB);
    c10::reportMemoryUsageToProfiler(arena, MIB, MIB, 0, {c10::CPU, -1});
}

static void other_devices()
{
    static const c10::DeviceType types[] = {c10::HIP, c10::XPU, c10::MPS};
    for (c10::DeviceType type : types) {
        device = {type, 2};
        bias();
    }
}

SCENARIOS(SCENARIO(train), SCENARIO(other_devices))
