// A kernel whose every access is known: tests/e2e/harness/reverse.py lists them.
#include "../programs/truth.h"

#define OK(call) MUST((call) == cudaSuccess)

__device__ __forceinline__ void put(float *place, float value)
{
    *place = value; // stores
}

__global__ void reverse(const float *from, float *to, unsigned *counts)
{
    __shared__ float tile[8];
    unsigned thread = threadIdx.y * 4 + threadIdx.x;
    unsigned i = (blockIdx.y * 2 + blockIdx.x) * 8 + thread;
    float value = from[i]; // loads
    tile[thread] = value;  // fills
    __syncthreads();
    value = tile[7 - thread];  // drains
    put(to + i, value);        // puts
    atomicAdd(&counts[i], 1U); // counts
}

int main()
{
    float values[48], *from, *to;
    unsigned *counts;
    for (int i = 0; i < 48; i++)
        values[i] = i;
    OK(cudaMalloc(&from, sizeof values));
    OK(cudaMalloc(&to, sizeof values));
    OK(cudaMalloc(&counts, sizeof values));
    say("from %zu\nto %zu\ncounts %zu\n", (size_t)from, (size_t)to, (size_t)counts);
    OK(cudaMemcpy(from, values, sizeof values, cudaMemcpyHostToDevice));
    for (int round = 0; round < 2; round++) {
        reverse<<<dim3(2, 3), dim3(4, 2)>>>(from, to, counts);
        OK(cudaMemcpy(values, to, sizeof values, cudaMemcpyDeviceToHost));
        for (int i = 0; i < 48; i++)
            MUST(values[i] == (i ^ 7));
    }
    // Nothing waits for this one.
    reverse<<<dim3(2, 3), dim3(4, 2)>>>(from, to, counts);
    OK(cudaGetLastError());
}
