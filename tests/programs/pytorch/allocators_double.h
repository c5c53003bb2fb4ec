/* What the doubles of PyTorch's allocators share: our own declarations of its types and CUDA's. */
#pragma once

#include <memory>

#include "c10_double.h"

#define EXPORTED __attribute__((visibility("default")))

extern "C" {
EXPORTED int cudaSetDevice(int device);
EXPORTED int cudaGetDevice(int *device);
EXPORTED int cudaMalloc(void **block, size_t size);
EXPORTED int cudaMallocAsync(void **block, size_t size, void *stream);
EXPORTED int cudaHostAlloc(void **block, size_t size, unsigned flags);
EXPORTED int cudaFree(void *block);
EXPORTED int cudaFreeAsync(void *block, void *stream);
}

namespace c10
{

/* As in c10/core/Allocator.h and c10/util/UniqueVoidPtr.h. */
struct DataPtr {
    void *data;
    std::unique_ptr<void, void (*)(void *)> context;
    Device device;
};

struct Allocator {
    virtual ~Allocator() = default;
    virtual DataPtr allocate(size_t size) = 0;
};

inline Device current_device()
{
    int index;
    cudaGetDevice(&index);
    return {CUDA, (int8_t)index};
}

} // namespace c10

EXPORTED c10::Allocator &async_allocator();
EXPORTED c10::Allocator &pluggable_allocator();
EXPORTED c10::Allocator &pinned_allocator();
/* It takes its segments from cudaMalloc, or as for a torch.cuda.MemPool from these functions. */
EXPORTED c10::Allocator &caching_allocator(void *(*take)(size_t) = nullptr,
                                           void (*give_back)(void *) = nullptr);
EXPORTED void empty_cache();
EXPORTED void *pluggable_raw_alloc(size_t size);
EXPORTED void pluggable_raw_delete(void *block);
