/*
 * Linked with the static runtime, which loads NVIDIA's own libcuda. Run where no GPU is visible,
 * every call fails. The arguments name functions, and it says of each whether its code is probed.
 */
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>

#include "../truth.h"

/* As far as a uprobe is moved from the entry. */
#define PROBED_BYTES 64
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

static void compare_with_file(const char *name)
{
    const char *code = dlsym(driver, name);
    Dl_info library;
    if (!code || !dladdr(code, &library))
        return;
    const Elf64_Ehdr *header = library.dli_fbase;
    const Elf64_Phdr *segments = (const void *)((const char *)header + header->e_phoff);
    size_t address = code - (const char *)header;
    char stored[PROBED_BYTES];
    int file = open(library.dli_fname, O_RDONLY);
    for (const Elf64_Phdr *segment = segments; segment < segments + header->e_phnum; segment++) {
        if (segment->p_type != PT_LOAD || address - segment->p_vaddr >= segment->p_filesz)
            continue;
        off_t offset = address - segment->p_vaddr + segment->p_offset;
        MUST(pread(file, stored, sizeof stored, offset) == sizeof stored);
        say("%s %d\n", name, memcmp(code, stored, sizeof stored) != 0);
    }
    close(file);
}

int main(int argc, char **argv)
{
    through_runtime();
    MUST(driver = dlopen("libcuda.so.1", RTLD_NOW));
    through_driver();
    for (int i = 1; i < argc; i++)
        compare_with_file(argv[i]);
    return 0;
}
