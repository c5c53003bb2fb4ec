/*
 * A double of libtorch_cuda. Its names and its order of calls follow PyTorch's
 * torch/csrc/cuda/CUDAPluggableAllocator.cpp, aten/src/ATen/cuda/CachingHostAllocator.cpp and
 * aten/src/ATen/core/CachingHostAllocator.h.
 */
#include <map>

#include "../truth.h"
#include "allocators_double.h"

namespace torch::cuda::CUDAPluggableAllocator
{

static void custom_raw_deleter(void *data)
{
    pluggable_raw_delete(data);
}

/* The user's two functions are cudaMalloc and cudaFree. */
struct EXPORTED CUDAPluggableAllocator : c10::Allocator {
    c10::DataPtr allocate(size_t size) override
    {
        void *data = raw_alloc(size);
        return {data, {data, custom_raw_deleter}, c10::current_device()};
    }

    SITE virtual void *raw_alloc(size_t size)
    {
        void *data = nullptr;
        if (size && cudaMalloc(&data, size) != 0)
            throw std::bad_alloc();
        return data;
    }

    SITE virtual void raw_delete(void *data)
    {
        cudaFree(data);
    }
};

static CUDAPluggableAllocator current_custom_allocator;

} // namespace torch::cuda::CUDAPluggableAllocator

namespace at
{

/* The deleter is given this, and not the data. */
struct HostBlock {
    void *data;
    size_t size;
};

template <typename Implementation, void (*deleter)(void *)>
struct CachingHostAllocatorInterface : c10::Allocator {
    c10::DataPtr allocate(size_t size) override
    {
        HostBlock *block = size ? Implementation::allocate(size) : nullptr;
        return {block ? block->data : nullptr, {block, deleter}, {c10::CPU, -1}};
    }
};

namespace cuda
{
namespace
{

auto &free_blocks = *new std::multimap<size_t, HostBlock *>;

struct CUDACachingHostAllocatorImpl {
    static SITE HostBlock *allocate(size_t size)
    {
        size_t rounded = 1;
        while (rounded < size)
            rounded *= 2;
        if (auto cached = free_blocks.extract(rounded))
            return cached.mapped();
        void *data;
        MUST(cudaHostAlloc(&data, rounded, 0) == 0);
        return new HostBlock{data, rounded};
    }
};

SITE void raw_local_deleter(void *block)
{
    free_blocks.emplace(((HostBlock *)block)->size, (HostBlock *)block);
}

CachingHostAllocatorInterface<CUDACachingHostAllocatorImpl, raw_local_deleter> host_allocator;

} // namespace
} // namespace cuda
} // namespace at

using torch::cuda::CUDAPluggableAllocator::current_custom_allocator;

c10::Allocator &pluggable_allocator()
{
    return current_custom_allocator;
}

void *pluggable_raw_alloc(size_t size)
{
    return current_custom_allocator.raw_alloc(size);
}

void pluggable_raw_delete(void *block)
{
    current_custom_allocator.raw_delete(block);
}

c10::Allocator &pinned_allocator()
{
    return at::cuda::host_allocator;
}
