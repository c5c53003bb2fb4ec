/*
 * A double of libc10_cuda. Its names and its order of calls follow PyTorch's
 * c10/cuda/CUDACachingAllocator.cpp and c10/cuda/CUDAMallocAsyncAllocator.cpp.
 */
#include "../truth.h"
#include "allocators_double.h"

namespace c10::cuda::CUDACachingAllocator
{

/* It has one segment, and never reuses a block. */
namespace Native
{

static const size_t SEGMENT_BYTES = 20 * MIB;
static void *(*take_segment)(size_t);
static void (*give_segment_back)(void *);
static void *segment;
static size_t filled, used;

struct Block {
    void *data;
    size_t size;
};

static void local_raw_delete(void *context)
{
    const std::unique_ptr<Block> block((Block *)context);
    used -= block->size;
    reportMemoryUsageToProfiler(block->data, -(int64_t)block->size, used, SEGMENT_BYTES,
                                current_device());
}

struct NativeCachingAllocator : Allocator {
    DataPtr allocate(size_t size) override
    {
        if (!size)
            return {nullptr, {nullptr, local_raw_delete}, current_device()};
        if (filled + size > SEGMENT_BYTES) {
            void *another;
            MUST(cudaMalloc(&another, size) != 0);
            reportOutOfMemoryToProfiler((int64_t)size, used, SEGMENT_BYTES, current_device());
            throw std::bad_alloc();
        }
        if (!segment && take_segment)
            segment = take_segment(SEGMENT_BYTES);
        else if (!segment)
            MUST(cudaMalloc(&segment, SEGMENT_BYTES) == 0);
        void *data = (char *)segment + filled;
        filled += size;
        used += size;
        reportMemoryUsageToProfiler(data, (int64_t)size, used, SEGMENT_BYTES, current_device());
        return {data, {new Block{data, size}, local_raw_delete}, current_device()};
    }
};

} // namespace Native

namespace CudaMallocAsync
{

static SITE void local_raw_delete(void *data)
{
    cudaFreeAsync(data, nullptr);
}

struct CudaMallocAsyncAllocator : Allocator {
    DataPtr allocate(size_t size) override
    {
        void *data = nullptr;
        if (size && cudaMallocAsync(&data, size, nullptr) != 0)
            throw std::bad_alloc();
        return {data, {data, local_raw_delete}, current_device()};
    }
};

} // namespace CudaMallocAsync

} // namespace c10::cuda::CUDACachingAllocator

using namespace c10::cuda::CUDACachingAllocator;

c10::Allocator &caching_allocator(void *(*take)(size_t), void (*give_back)(void *))
{
    static Native::NativeCachingAllocator allocator;
    Native::take_segment = take;
    Native::give_segment_back = give_back;
    return allocator;
}

void empty_cache()
{
    MUST(!Native::used);
    if (Native::give_segment_back)
        Native::give_segment_back(Native::segment);
    else
        cudaFree(Native::segment);
    Native::segment = nullptr;
    Native::filled = 0;
}

c10::Allocator &async_allocator()
{
    static CudaMallocAsync::CudaMallocAsyncAllocator allocator;
    return allocator;
}
