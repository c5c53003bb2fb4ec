/*
 * Linked with the static runtime, which loads NVIDIA's own libcuda. Run where no GPU is visible,
 * every call fails. The arguments name functions, and it says of each whether its code is probed.
 */
#include <cuda.h>
#include <cuda_runtime_api.h>

#include "../probed.h"

#define NAME_OF(function) #function
#define DRIVER(function) ((__typeof__(&(function)))dlsym(driver, NAME_OF(function)))

static void *driver;

static SITE void through_runtime(void)
{
    void *block = NULL;
    MUST(cudaMalloc(&block, 1000) != cudaSuccess);
    MUST(cudaMallocManaged(&block, 2000, cudaMemAttachGlobal) != cudaSuccess);
    MUST(cudaMallocAsync(&block, 3000, NULL) != cudaSuccess);
}

static SITE void through_driver(void)
{
    CUdeviceptr block;
    CUmemGenericAllocationHandle handle;
    MUST(DRIVER(cuMemAlloc)(&block, 4000) != CUDA_SUCCESS);
    MUST(DRIVER(cuMemAllocManaged)(&block, 5000, CU_MEM_ATTACH_GLOBAL) != CUDA_SUCCESS);
    CUmemAllocationProp place = {.location = {CU_MEM_LOCATION_TYPE_DEVICE, .id = 0}};
    MUST(DRIVER(cuMemCreate)(&handle, 6000, &place, 0) != CUDA_SUCCESS);
    MUST(DRIVER(cuMemFree)(0) != CUDA_SUCCESS);
    MUST(DRIVER(cuLaunchKernel)(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, (void **)8, NULL) != CUDA_SUCCESS);
}

int main(int argc, char **argv)
{
    through_runtime();
    MUST(driver = dlopen("libcuda.so.1", RTLD_NOW));
    through_driver();
    for (int i = 1; i < argc; i++)
        say_if_probed(driver, argv[i]);
    return 0;
}
