/*
 * Linked with AMD's own libraries. Run where no GPU is visible, every call fails. The arguments
 * name functions, and it says of each whether its code is probed.
 */
#include <hip/hip_runtime_api.h>
#include <hsa/hsa_ext_amd.h>

#include "../probed.h"

int main(int argc, char **argv)
{
    void *block = NULL;
    size_t pitch;
    /* Before HIP has had the chance to start HSA. */
    MUST(hsa_amd_memory_pool_allocate((hsa_amd_memory_pool_t){0}, 1000, 0, &block));
    MUST(hsa_memory_allocate((hsa_region_t){0}, 2000, &block));
    MUST(hipMalloc(&block, 3000));
    MUST(hipMallocManaged(&block, 4000, hipMemAttachGlobal));
    MUST(hipMallocPitch(&block, &pitch, 500, 10));
    MUST(hipHostMalloc(&block, 6000, 0));
    MUST(hipMemset(NULL, 0, 10));
    for (int i = 1; i < argc; i++)
        say_if_probed(RTLD_DEFAULT, argv[i]);
    return 0;
}
