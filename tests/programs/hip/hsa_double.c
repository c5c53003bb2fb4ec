/* A double of libhsa-runtime64, compiled against AMD's headers: one CPU and two GPUs. */
#define DOUBLE_STATUS hsa_status_t
#include "../device_double.h"
#include "undeclared.h"

#define AGENTS 3
#define CPU 1
#define POOL_OF(agent) (100 + (agent).handle)
#define REGION_OF(agent) (200 + (agent).handle)
#define TAKE(out, size) take_from(0x500000000000, out, size)

SITE hsa_status_t hsa_iterate_agents(hsa_status_t (*callback)(hsa_agent_t, void *), void *data)
{
    for (uint64_t handle = 1; handle <= AGENTS; handle++)
        callback((hsa_agent_t){handle}, data);
    return HSA_STATUS_SUCCESS;
}

SITE hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t attribute, void *value)
{
    bool is_gpu = attribute == HSA_AGENT_INFO_DEVICE && agent.handle != CPU;
    *(hsa_device_type_t *)value = is_gpu ? HSA_DEVICE_TYPE_GPU : HSA_DEVICE_TYPE_CPU;
    return pass_on(0);
}

// clang-format off
DOES(callback((hsa_amd_memory_pool_t){POOL_OF(agent)}, data), hsa_amd_agent_iterate_memory_pools, hsa_agent_t agent, hsa_status_t (*callback)(hsa_amd_memory_pool_t, void *), void *data)
DOES(callback((hsa_region_t){REGION_OF(agent)}, data), hsa_agent_iterate_regions, hsa_agent_t agent, hsa_status_t (*callback)(hsa_region_t, void *), void *data)
DOES(TAKE(ptr, size), hsa_amd_memory_pool_allocate, hsa_amd_memory_pool_t memory_pool, size_t size, uint32_t flags, void **ptr)
DOES(TAKE(ptr, size), hsa_memory_allocate, hsa_region_t region, size_t size, void **ptr)
DOES(TAKE(handle, size), hsa_amd_vmem_handle_create, hsa_amd_memory_pool_t pool, size_t size, int type, uint64_t flags, void **handle)

DOES_NOTHING(hsa_init, void)
DOES_NOTHING(hsa_shut_down, void)
DOES_NOTHING(hsa_amd_memory_pool_get_info, hsa_amd_memory_pool_t memory_pool, hsa_amd_memory_pool_info_t attribute, void *value)
DOES_NOTHING(hsa_region_get_info, hsa_region_t region, hsa_region_info_t attribute, void *value)
DOES_NOTHING(hsa_amd_memory_pool_free, void *ptr)
DOES_NOTHING(hsa_memory_free, void *ptr)
DOES_NOTHING(hsa_amd_memory_lock, void *host_ptr, size_t size, hsa_agent_t *agents, int num_agent, void **agent_ptr)
DOES_NOTHING(hsa_amd_memory_unlock, void *host_ptr)
DOES_NOTHING(hsa_amd_vmem_handle_release, void *handle)
DOES_NOTHING(hsa_amd_vmem_map, void *address, size_t size, size_t offset, void *handle, uint64_t flags)
DOES_NOTHING(hsa_amd_vmem_unmap, void *address, size_t size)
DOES_NOTHING(hsa_memory_copy, void *dst, const void *src, size_t size)
DOES_NOTHING(hsa_amd_memory_async_copy, void *dst, hsa_agent_t dst_agent, const void *src, hsa_agent_t src_agent, size_t size, uint32_t num_dep_signals, const hsa_signal_t *dep_signals, hsa_signal_t completion_signal)
DOES_NOTHING(hsa_amd_memory_fill, void *ptr, uint32_t value, size_t count)
// clang-format on
