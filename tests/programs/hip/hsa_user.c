/* Calls HSA, for the double. */
#include "../device_user.h"
#include "undeclared.h"

static hsa_amd_memory_pool_t pools[3];
static hsa_region_t regions[3];

static hsa_status_t take_pool(hsa_amd_memory_pool_t pool, void *out)
{
    size_t size;
    OK(hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_SIZE, &size));
    *(hsa_amd_memory_pool_t *)out = pool;
    return HSA_STATUS_INFO_BREAK;
}

static hsa_status_t take_region(hsa_region_t region, void *out)
{
    size_t size;
    OK(hsa_region_get_info(region, HSA_REGION_INFO_SIZE, &size));
    *(hsa_region_t *)out = region;
    return HSA_STATUS_SUCCESS;
}

static hsa_status_t take_agent(hsa_agent_t agent, void *count)
{
    uint32_t answer;
    size_t index = (*(size_t *)count)++;
    OK(hsa_agent_get_info(agent, HSA_AGENT_INFO_NODE, &answer));
    OK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &answer));
    hsa_amd_agent_iterate_memory_pools(agent, take_pool, &pools[index]);
    return hsa_agent_iterate_regions(agent, take_region, &regions[index]);
}

static void start(void)
{
    OK(hsa_init());
    OK(hsa_iterate_agents(take_agent, &(size_t){0}));
}

BLOCK_SITE(on_host, hsa_amd_memory_pool_allocate(pools[0], 1000, 0, &made), 1000)
BLOCK_SITE(on_0, hsa_amd_memory_pool_allocate(pools[1], 2000, 0, &made), 2000)
BLOCK_SITE(on_1, hsa_memory_allocate(regions[2], 3000, &made), 3000)
BLOCK_SITE(physical, hsa_amd_vmem_handle_create(pools[2], MIB, 0, 0, &made), MIB)

static SITE void locked(void)
{
    static char own[DEVICE_PAGE];
    OK(hsa_amd_memory_lock(own, sizeof own, NULL, 0, &(void *){NULL}));
    OK(hsa_amd_memory_unlock(releasing(ALLOCATED(own, sizeof own))));
}

static void blocks(void)
{
    releasing(on_0());
    OK(hsa_shut_down());
    start();
    char *host = on_host(), *first = on_0(), *second = on_1(), *range = (char *)0x700000000000;
    OK(hsa_init());
    OK(hsa_shut_down());
    OK(hsa_memory_copy(first, host, 100));
    OK(hsa_amd_memory_async_copy(second, (hsa_agent_t){3}, first, (hsa_agent_t){2}, 200, 0, NULL,
                                 (hsa_signal_t){0}));
    void *piece = physical();
    OK(hsa_amd_vmem_map(range, MIB, 0, piece, 0));
    OK(hsa_amd_vmem_handle_release(piece));
    OK(hsa_amd_memory_fill(range, 0, 10));
    releasing(piece);
    OK(hsa_amd_vmem_unmap(range, MIB));
    OK(hsa_amd_memory_pool_free(releasing(on_0())));
    OK(hsa_memory_free(releasing(second)));
    locked();
}

/* Asked about before any listing, so no agent can claim it. */
static SITE void stray_pool(void)
{
    hsa_amd_memory_pool_t pool;
    take_pool((hsa_amd_memory_pool_t){999}, &pool);
    start();
    BLOCK(hsa_amd_memory_pool_allocate(pool, 100, 0, &made), 100);
    FAILS(hsa_amd_memory_pool_allocate(pools[1], 2048 * MIB, 0, &(void *){NULL}));
}

SCENARIOS(SCENARIO(start), SCENARIO(blocks), SCENARIO(stray_pool))
