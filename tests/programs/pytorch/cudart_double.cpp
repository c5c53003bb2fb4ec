/* A double of CUDA's runtime API. Its device memory is addresses with nothing behind them. */
#include "../truth.h"
#include "allocators_double.h"

static const int OUT_OF_MEMORY = 2;
static int current;

static SITE int take(void **block, size_t size)
{
    static uintptr_t next = 0x500000000000;
    if (size > 1024 * MIB)
        return OUT_OF_MEMORY;
    *block = (void *)next;
    next += (size + DEVICE_PAGE) / DEVICE_PAGE * DEVICE_PAGE;
    return 0;
}

static SITE int succeed()
{
    return 0;
}

int cudaSetDevice(int device)
{
    current = device;
    return succeed();
}

int cudaGetDevice(int *device)
{
    *device = current;
    return succeed();
}

int cudaMalloc(void **block, size_t size)
{
    return take(block, size);
}

int cudaMallocAsync(void **block, size_t size, void *)
{
    return take(block, size);
}

int cudaHostAlloc(void **block, size_t size, unsigned)
{
    *block = malloc(size);
    return succeed();
}

int cudaFree(void *)
{
    return succeed();
}

int cudaFreeAsync(void *, void *)
{
    return succeed();
}
