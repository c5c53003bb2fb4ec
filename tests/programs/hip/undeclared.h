/* What the headers of ROCm 5.2 do not declare for C. These declarations are our own. */
#pragma once

/* Later headers declare them with types that 5.2 lacks. */
#define hsa_amd_vmem_handle_create later_vmem_handle_create
#define hsa_amd_vmem_handle_release later_vmem_handle_release
#define hsa_amd_vmem_map later_vmem_map
#define hsa_amd_vmem_unmap later_vmem_unmap
#include <hsa/hsa_ext_amd.h>
#undef hsa_amd_vmem_handle_create
#undef hsa_amd_vmem_handle_release
#undef hsa_amd_vmem_map
#undef hsa_amd_vmem_unmap

// clang-format off
hsa_status_t hsa_amd_vmem_handle_create(hsa_amd_memory_pool_t pool, size_t size, int type, uint64_t flags, void **handle);
hsa_status_t hsa_amd_vmem_handle_release(void *handle);
hsa_status_t hsa_amd_vmem_map(void *address, size_t size, size_t offset, void *handle, uint64_t flags);
hsa_status_t hsa_amd_vmem_unmap(void *address, size_t size);

/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
int __hipRegisterFunction(void *modules, const void *stub, char *function, const char *name);
// clang-format on
