/* Calls Level Zero, for the double and for the real loader with no driver. */
#include <level_zero/ze_api.h>

#include "../truth.h"
#include "newer.h"

#define OK(call) MUST((call) == ZE_RESULT_SUCCESS)
#define NO_EVENTS NULL, 0, NULL
/* The block is the calling function's. */
#define DEVICE_BLOCK(device, size)                                          \
    ({                                                                      \
        void *made;                                                         \
        OK(zeMemAllocDevice(context, &ON_DEVICE, size, 64, device, &made)); \
        ALLOCATED(made, size);                                              \
    })
#define PHYSICAL(device, bytes)                                                             \
    ({                                                                                      \
        ze_physical_mem_handle_t made;                                                      \
        OK(zePhysicalMemCreate(context, device, &(ze_physical_mem_desc_t){.size = (bytes)}, \
                               &made));                                                     \
        ALLOCATED(made, bytes);                                                             \
    })
#define DEFINE_SITE(name, block) \
    static SITE void *name(void) \
    {                            \
        return block;            \
    }

static const ze_device_mem_alloc_desc_t ON_DEVICE = {.stype =
                                                         ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
static const ze_host_mem_alloc_desc_t ON_HOST = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};

static ze_device_handle_t all_devices[8];
static ze_context_handle_t context;

static void new_context(void)
{
    OK(zeContextCreate(NULL, &(ze_context_desc_t){0}, &context));
}

static void start(void)
{
    OK(zeDeviceGet(NULL, &(uint32_t){0}, NULL));
    OK(zeDeviceGet(NULL, &(uint32_t){COUNT_OF(all_devices)}, all_devices));
    new_context();
}

static SITE void plain(void)
{
    void *block;
    OK(zeMemFree(context, releasing(DEVICE_BLOCK(all_devices[0], 100))));
    OK(zeMemFreeExt(context, &(ze_memory_free_ext_desc_t){0},
                    releasing(DEVICE_BLOCK(all_devices[0], 200))));
    DEVICE_BLOCK(all_devices[0], 3 * MIB);
    OK(zeMemAllocShared(context, &ON_DEVICE, &ON_HOST, 5000, 64, all_devices[0], &block));
    ALLOCATED(block, 5000);
    MUST(zeMemAllocDevice(context, &ON_DEVICE, 2048 * MIB, 64, all_devices[0], &block));
    note_failure(NULL);
}

static char *map(ze_physical_mem_handle_t memory, size_t size)
{
    void *range;
    OK(zeVirtualMemReserve(context, NULL, size, &range));
    OK(zeVirtualMemMap(context, range, size, memory, 0, ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE));
    return range;
}

static SITE void virtual_memory(void)
{
    ze_physical_mem_handle_t memory = PHYSICAL(all_devices[0], 2 * MIB);
    OK(zeVirtualMemUnmap(context, map(memory, 2 * MIB), 2 * MIB));
    OK(zePhysicalMemDestroy(context, releasing(memory)));
    map(PHYSICAL(all_devices[0], MIB), MIB);
}

static SITE void destroyed_context(void)
{
    new_context();
    void *block = DEVICE_BLOCK(all_devices[0], 700), *memory = PHYSICAL(all_devices[0], MIB);
    releasing(block);
    releasing(memory);
    OK(zeContextDestroy(context));
}

static SITE void on_host(void)
{
    void *block;
    OK(zeMemAllocHost(context, &ON_HOST, 300, 64, &block));
    ALLOCATED(block, 300);
    OK(zeMemAllocShared(context, &ON_DEVICE, &ON_HOST, 400, 64, NULL, &block));
    ALLOCATED(block, 400);
    /* It may name a device, but need not. */
    ze_physical_mem_desc_t pages = {.flags = PHYSICAL_ON_HOST, .size = DEVICE_PAGE};
    ze_physical_mem_handle_t memory;
    for (int has_device = 0; has_device < 2; has_device++) {
        OK(zePhysicalMemCreate(context, has_device ? all_devices[1] : NULL, &pages, &memory));
        ALLOCATED(memory, DEVICE_PAGE);
    }
}

static SITE void on_part_of_2(void)
{
    ze_device_handle_t parts[2];
    OK(zeDeviceGetSubDevices(all_devices[2], &(uint32_t){2}, parts));
    DEVICE_BLOCK(parts[1], 600);
}

DEFINE_SITE(input, DEVICE_BLOCK(all_devices[1], DEVICE_PAGE))
DEFINE_SITE(output, PHYSICAL(all_devices[1], MIB))

static void devices(void)
{
    on_host();
    input();
    output();
    on_part_of_2();
}

#ifdef WITH_NEWER_CALLS
/* The arguments stay set for the next launch. A float is no pointer, whatever follows it. */
static void append_newer(ze_command_list_handle_t list, char *in, char *out)
{
    ze_kernel_handle_t kernel;
    ze_group_count_t groups = {1, 2, 3};
    OK(zeKernelCreate(NULL, &(ze_kernel_desc_t){.pKernelName = "_Z5shiftfPf"}, &kernel));
    OK(zeCommandListAppendLaunchKernelWithArguments(list, kernel, groups,
                                                    (struct group_size){4, 5, 6},
                                                    (void *[]){&in, &out, &in}, NULL, NO_EVENTS));
    OK(zeCommandListAppendLaunchKernelWithParameters(list, kernel, &groups, NULL, NO_EVENTS));
    OK(zeCommandListAppendMemoryCopyWithParameters(list, out, in, 400, NULL, NO_EVENTS));
    OK(zeCommandListAppendMemoryFillWithParameters(list, out, "abc", 4, 500, NULL, NO_EVENTS));
}
#endif

static void launches(void)
{
    char *in = input(), *inside = in + 64, *out = map(output(), MIB), bytes[8] = {0};
    ze_command_list_handle_t list, immediate;
    ze_kernel_handle_t kernel;
    ze_group_count_t groups = {1, 1, 1};
    OK(zeCommandListCreate(context, all_devices[1], &(ze_command_list_desc_t){0}, &list));
    OK(zeCommandListCreateImmediate(context, all_devices[1], &(ze_command_queue_desc_t){0},
                                    &immediate));
    OK(zeKernelCreate(NULL, &(ze_kernel_desc_t){.pKernelName = "_Z5scalePfS_"}, &kernel));
    OK(zeKernelSetArgumentValue(kernel, 0, sizeof inside, &inside));
    OK(zeKernelSetArgumentValue(kernel, 1, sizeof out, &out));
    OK(zeCommandListAppendLaunchKernel(list, kernel, &groups, NO_EVENTS));
    OK(zeCommandListAppendLaunchCooperativeKernel(immediate, kernel, &groups, NO_EVENTS));
    OK(zeKernelSetArgumentValue(kernel, 1, sizeof(int), &out));
    OK(zeCommandListAppendLaunchKernelIndirect(list, kernel, &groups, NO_EVENTS));
    OK(zeKernelDestroy(kernel));

    ze_copy_region_t region = {.originX = 1, .originY = 2, .width = 5, .height = 7};
    OK(zeCommandListAppendMemoryFill(list, inside, bytes, 4, 100, NO_EVENTS));
    OK(zeCommandListAppendMemoryCopy(list, out, in, 200, NO_EVENTS));
    OK(zeCommandListAppendMemoryCopyFromContext(list, in, context, out + 8, 300, NO_EVENTS));
    OK(zeCommandListAppendMemoryCopyRegion(list, out, &region, 16, 0, in, &region, 32, 0,
                                           NO_EVENTS));

    ze_image_handle_t image;
    OK(zeImageCreate(context, all_devices[1], &(ze_image_desc_t){0}, &image));
    OK(zeCommandListAppendImageCopyFromMemory(list, image, in, NULL, NO_EVENTS));
    OK(zeCommandListAppendImageCopyFromMemoryExt(list, image, in, NULL, 0, 0, NO_EVENTS));
    OK(zeCommandListAppendImageCopyToMemory(list, out, image, NULL, NO_EVENTS));
    OK(zeCommandListAppendImageCopyToMemoryExt(list, out, image, NULL, 0, 0, NO_EVENTS));
#ifdef WITH_NEWER_CALLS
    append_newer(list, in, out);
#endif
}

static void image(void)
{
    ze_image_handle_t made;
    OK(zeImageCreate(context, all_devices[0], &(ze_image_desc_t){0}, &made));
}

/* With no zeInit, the real loader refuses every call. */
static SITE void refused(void)
{
    void *block;
    MUST(zeMemAllocHost(NULL, &ON_HOST, 100, 64, &block) == ZE_RESULT_ERROR_UNINITIALIZED);
    MUST(zeMemAllocShared(NULL, &ON_DEVICE, &ON_HOST, 200, 64, NULL, &block) ==
         ZE_RESULT_ERROR_UNINITIALIZED);
    MUST(zeMemFree(NULL, NULL) == ZE_RESULT_ERROR_UNINITIALIZED);
}

SCENARIOS(SCENARIO(start), SCENARIO(plain), SCENARIO(virtual_memory), SCENARIO(destroyed_context),
          SCENARIO(devices), SCENARIO(launches), SCENARIO(image), SCENARIO(refused))
