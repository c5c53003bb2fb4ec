/* A double of Level Zero's loader: it hands out addresses and handles, and does no work. */
#include <level_zero/ze_api.h>
#include <string.h>

#include "newer.h"

#define CAPACITY ((size_t)1 << 30)

static ze_result_t make(void *result, size_t size)
{
    static uintptr_t next = (uintptr_t)0xff00 << 48;
    if (size > CAPACITY)
        return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    memcpy(result, &next, sizeof next);
    next += (size + 0xfff) & ~(size_t)0xfff;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t list(uint32_t *count, ze_device_handle_t *devices, uint32_t available)
{
    if (!*count || *count > available)
        *count = available;
    for (uint32_t i = 0; devices && i < *count; i++)
        make(&devices[i], 1);
    return ZE_RESULT_SUCCESS;
}

// NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter): the header fixes them
ze_result_t zeDeviceGet(ze_driver_handle_t hDriver, uint32_t *pCount, ze_device_handle_t *phDevices)
{
    return list(pCount, phDevices, 3);
}

ze_result_t zeDeviceGetSubDevices(ze_device_handle_t hDevice, uint32_t *pCount,
                                  ze_device_handle_t *phSubdevices)
{
    return list(pCount, phSubdevices, 2);
}

ze_result_t zeContextCreate(ze_driver_handle_t hDriver, const ze_context_desc_t *desc,
                            ze_context_handle_t *phContext)
{
    return make(phContext, 1);
}

ze_result_t zeMemAllocDevice(ze_context_handle_t hContext,
                             const ze_device_mem_alloc_desc_t *device_desc, size_t size,
                             size_t alignment, ze_device_handle_t hDevice, void **pptr)
{
    return make(pptr, size);
}

ze_result_t zeMemAllocHost(ze_context_handle_t hContext, const ze_host_mem_alloc_desc_t *host_desc,
                           size_t size, size_t alignment, void **pptr)
{
    return make(pptr, size);
}

ze_result_t zeMemAllocShared(ze_context_handle_t hContext,
                             const ze_device_mem_alloc_desc_t *device_desc,
                             const ze_host_mem_alloc_desc_t *host_desc, size_t size,
                             size_t alignment, ze_device_handle_t hDevice, void **pptr)
{
    return make(pptr, size);
}

ze_result_t zeImageCreate(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                          const ze_image_desc_t *desc, ze_image_handle_t *phImage)
{
    return make(phImage, 1);
}

ze_result_t zePhysicalMemCreate(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                                ze_physical_mem_desc_t *desc,
                                ze_physical_mem_handle_t *phPhysicalMemory)
{
    return make(phPhysicalMemory, desc->size);
}

ze_result_t zeVirtualMemReserve(ze_context_handle_t hContext, const void *pStart, size_t size,
                                void **pptr)
{
    return make(pptr, size);
}

ze_result_t zeKernelCreate(ze_module_handle_t hModule, const ze_kernel_desc_t *desc,
                           ze_kernel_handle_t *phKernel)
{
    return make(phKernel, 1);
}

ze_result_t zeCommandListCreate(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                                const ze_command_list_desc_t *desc,
                                ze_command_list_handle_t *phCommandList)
{
    return make(phCommandList, 1);
}

ze_result_t zeCommandListCreateImmediate(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                                         const ze_command_queue_desc_t *altdesc,
                                         ze_command_list_handle_t *phCommandList)
{
    return make(phCommandList, 1);
}

ze_result_t zeContextDestroy(ze_context_handle_t hContext)
{
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeMemFree(ze_context_handle_t hContext, void *ptr)
{
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeMemFreeExt(ze_context_handle_t hContext,
                         const ze_memory_free_ext_desc_t *pMemFreeDesc, void *ptr)
{
    return ZE_RESULT_SUCCESS;
}

ze_result_t zePhysicalMemDestroy(ze_context_handle_t hContext,
                                 ze_physical_mem_handle_t hPhysicalMemory)
{
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeVirtualMemMap(ze_context_handle_t hContext, const void *ptr, size_t size,
                            ze_physical_mem_handle_t hPhysicalMemory, size_t offset,
                            ze_memory_access_attribute_t access)
{
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeVirtualMemUnmap(ze_context_handle_t hContext, const void *ptr, size_t size)
{
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelDestroy(ze_kernel_handle_t hKernel)
{
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelSetArgumentValue(ze_kernel_handle_t hKernel, uint32_t argIndex, size_t argSize,
                                     const void *pArgValue)
{
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListAppendLaunchKernel(ze_command_list_handle_t hCommandList,
                                            ze_kernel_handle_t hKernel,
                                            const ze_group_count_t *pLaunchFuncArgs,
                                            ze_event_handle_t hSignalEvent, uint32_t numWaitEvents,
                                            ze_event_handle_t *phWaitEvents)
{
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListAppendLaunchCooperativeKernel(ze_command_list_handle_t hCommandList,
                                                       ze_kernel_handle_t hKernel,
                                                       const ze_group_count_t *pLaunchFuncArgs,
                                                       ze_event_handle_t hSignalEvent,
                                                       uint32_t numWaitEvents,
                                                       ze_event_handle_t *phWaitEvents)
{
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListAppendLaunchKernelIndirect(ze_command_list_handle_t hCommandList,
                                                    ze_kernel_handle_t hKernel,
                                                    const ze_group_count_t *pLaunchArgumentsBuffer,
                                                    ze_event_handle_t hSignalEvent,
                                                    uint32_t numWaitEvents,
                                                    ze_event_handle_t *phWaitEvents)
{
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListAppendMemoryCopy(ze_command_list_handle_t hCommandList, void *dstptr,
                                          const void *srcptr, size_t size,
                                          ze_event_handle_t hSignalEvent, uint32_t numWaitEvents,
                                          ze_event_handle_t *phWaitEvents)
{
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListAppendMemoryCopyFromContext(ze_command_list_handle_t hCommandList,
                                                     void *dstptr, ze_context_handle_t hContextSrc,
                                                     const void *srcptr, size_t size,
                                                     ze_event_handle_t hSignalEvent,
                                                     uint32_t numWaitEvents,
                                                     ze_event_handle_t *phWaitEvents)
{
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListAppendMemoryCopyRegion(
    ze_command_list_handle_t hCommandList, void *dstptr, const ze_copy_region_t *dstRegion,
    uint32_t dstPitch, uint32_t dstSlicePitch, const void *srcptr,
    const ze_copy_region_t *srcRegion, uint32_t srcPitch, uint32_t srcSlicePitch,
    ze_event_handle_t hSignalEvent, uint32_t numWaitEvents, ze_event_handle_t *phWaitEvents)
{
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListAppendMemoryFill(ze_command_list_handle_t hCommandList, void *ptr,
                                          const void *pattern, size_t pattern_size, size_t size,
                                          ze_event_handle_t hSignalEvent, uint32_t numWaitEvents,
                                          ze_event_handle_t *phWaitEvents)
{
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListAppendLaunchKernelWithParameters(
    ze_command_list_handle_t list, ze_kernel_handle_t kernel, const ze_group_count_t *counts,
    const void *next, ze_event_handle_t signal, uint32_t count, ze_event_handle_t *awaited)
{
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListAppendLaunchKernelWithArguments(ze_command_list_handle_t list,
                                                         ze_kernel_handle_t kernel,
                                                         ze_group_count_t counts,
                                                         struct group_size sizes, void **arguments,
                                                         const void *next, ze_event_handle_t signal,
                                                         uint32_t count, ze_event_handle_t *awaited)
{
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListAppendMemoryCopyWithParameters(ze_command_list_handle_t list, void *target,
                                                        const void *source, size_t size,
                                                        const void *next, ze_event_handle_t signal,
                                                        uint32_t count, ze_event_handle_t *awaited)
{
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListAppendMemoryFillWithParameters(ze_command_list_handle_t list, void *target,
                                                        const void *pattern, size_t pattern_size,
                                                        size_t size, const void *next,
                                                        ze_event_handle_t signal, uint32_t count,
                                                        ze_event_handle_t *awaited)
{
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListAppendImageCopyToMemory(ze_command_list_handle_t hCommandList,
                                                 void *dstptr, ze_image_handle_t hSrcImage,
                                                 const ze_image_region_t *pSrcRegion,
                                                 ze_event_handle_t hSignalEvent,
                                                 uint32_t numWaitEvents,
                                                 ze_event_handle_t *phWaitEvents)
{
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListAppendImageCopyToMemoryExt(
    ze_command_list_handle_t hCommandList, void *dstptr, ze_image_handle_t hSrcImage,
    const ze_image_region_t *pSrcRegion, uint32_t destRowPitch, uint32_t destSlicePitch,
    ze_event_handle_t hSignalEvent, uint32_t numWaitEvents, ze_event_handle_t *phWaitEvents)
{
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListAppendImageCopyFromMemory(ze_command_list_handle_t hCommandList,
                                                   ze_image_handle_t hDstImage, const void *srcptr,
                                                   const ze_image_region_t *pDstRegion,
                                                   ze_event_handle_t hSignalEvent,
                                                   uint32_t numWaitEvents,
                                                   ze_event_handle_t *phWaitEvents)
{
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListAppendImageCopyFromMemoryExt(
    ze_command_list_handle_t hCommandList, ze_image_handle_t hDstImage, const void *srcptr,
    const ze_image_region_t *pDstRegion, uint32_t srcRowPitch, uint32_t srcSlicePitch,
    ze_event_handle_t hSignalEvent, uint32_t numWaitEvents, ze_event_handle_t *phWaitEvents)
{
    return ZE_RESULT_SUCCESS;
}
// NOLINTEND(misc-unused-parameters,readability-non-const-parameter)
