/*
 * What Level Zero added after its 1.8 headers. These declarations are our own, and follow
 * include/ze_api.h of oneapi-src/level-zero 1.32.
 */
#pragma once

#include <level_zero/ze_api.h>

#define PHYSICAL_ON_HOST 2

struct group_size {
    uint32_t x, y, z;
};

ze_result_t zeCommandListAppendLaunchKernelWithParameters(
    ze_command_list_handle_t list, ze_kernel_handle_t kernel, const ze_group_count_t *counts,
    const void *next, ze_event_handle_t signal, uint32_t count, ze_event_handle_t *awaited);
ze_result_t zeCommandListAppendLaunchKernelWithArguments(
    ze_command_list_handle_t list, ze_kernel_handle_t kernel, ze_group_count_t counts,
    struct group_size sizes, void **arguments, const void *next, ze_event_handle_t signal,
    uint32_t count, ze_event_handle_t *awaited);
ze_result_t zeCommandListAppendMemoryCopyWithParameters(ze_command_list_handle_t list, void *target,
                                                        const void *source, size_t size,
                                                        const void *next, ze_event_handle_t signal,
                                                        uint32_t count, ze_event_handle_t *awaited);
ze_result_t zeCommandListAppendMemoryFillWithParameters(ze_command_list_handle_t list, void *target,
                                                        const void *pattern, size_t pattern_size,
                                                        size_t size, const void *next,
                                                        ze_event_handle_t signal, uint32_t count,
                                                        ze_event_handle_t *awaited);
