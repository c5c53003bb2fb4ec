// Real work on a GPU. Besides its blocks, it prints what cudaMemGetInfo says of them.
#include <nvtx3/nvToolsExt.h>

#include "../programs/truth.h"

#define OK(call) MUST((call) == cudaSuccess)
#define DEVICE_BLOCK(block, size) (OK(cudaMalloc(&(block), size)), ALLOCATED(block, size))

static const size_t COUNT = 64 * MIB, BYTES = COUNT * sizeof(float);
static float *x, *y;

__global__ void saxpy(size_t count, float factor, const float *from, float *to)
{
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i < count)
        to[i] += factor * from[i] + 1;
}

static size_t used_bytes()
{
    size_t free_bytes, total;
    OK(cudaMemGetInfo(&free_bytes, &total));
    return total - free_bytes;
}

SITE void input()
{
    DEVICE_BLOCK(x, BYTES);
}

SITE void output()
{
    DEVICE_BLOCK(y, BYTES);
}

SITE void leak()
{
    void *block;
    DEVICE_BLOCK(block, 100 * MIB);
}

SITE void other_kinds()
{
    void *block;
    OK(cudaMallocManaged(&block, MIB));
    OK(cudaFree(releasing(ALLOCATED(block, MIB))));
    OK(cudaMallocAsync(&block, 3 * MIB, nullptr));
    OK(cudaFreeAsync(releasing(ALLOCATED(block, 3 * MIB)), nullptr));
    OK(cudaMallocHost(&block, 5 * MIB));
    OK(cudaFreeHost(releasing(ALLOCATED(block, 5 * MIB))));
    MUST(cudaMalloc(&block, MIB * MIB * KIB) == cudaErrorMemoryAllocation);
    cudaGetLastError();
}

int main()
{
    size_t before = used_bytes();
    say("used_by_context %zu\n", before);
    nvtxMarkA("context made");
    input();
    output();
    leak();
    nvtxMarkA("blocks made");
    say("used_by_blocks %zu\n", used_bytes() - before);

    OK(cudaMemset(x, 0, BYTES));
    OK(cudaMemset(y, 0, BYTES));
    for (int i = 0; i < 3; i++)
        saxpy<<<COUNT / 256, 256>>>(COUNT, 2, x, y);
    float last;
    OK(cudaMemcpy(&last, y + COUNT - 1, sizeof last, cudaMemcpyDeviceToHost));
    MUST(last == 3);
    other_kinds();
    OK(cudaFree(releasing(x)));
    OK(cudaFree(releasing(y)));
}
