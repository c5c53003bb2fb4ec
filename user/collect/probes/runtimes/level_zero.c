/* Level Zero, at its loader. A command counts when it is appended to a list. */
#include "collect/probes/runtimes/handles.h"

#define LOADER "libze_loader.so"
#define COPY_REGION_BYTES 24
#define PHYSICAL_ON_HOST 2 /* ZE_PHYSICAL_MEM_FLAG_ALLOCATE_ON_HOST */

#define VALUE_CONTEXT VALUE_SOURCE /* of a call that allocates */

static const struct runtime LEVEL_ZERO = {"xpu", RUNTIME_STATE};
static const struct runtime_row PLAIN = {&LEVEL_ZERO, .kind = MEMORY_DEVICE};
static const struct runtime_row SHARED = {&LEVEL_ZERO, .kind = MEMORY_MANAGED};

/* The call as the effects of runtime.h take it: with its device's number. */
static struct call numbered(struct device_state *state, const struct call *call)
{
    struct call result = *call;
    result.values[VALUE_ORDINAL] = handles_ordinal(state, call);
    return result;
}

/* Host memory has no device, and shared memory need not have one. */
static void allocate(struct device_state *state, const struct call *call)
{
    struct held_block block = {
        .layer = LAYER_DEVICE,
        .device = call->values[VALUE_OWNER] ? handles_device(state, call) : HOST_DEVICE,
        .address = call->values[VALUE_ADDRESS],
        .size = call->values[VALUE_SIZE],
        .group = call->values[VALUE_CONTEXT],
        .flags = call->probe->detail == &SHARED ? BLOCK_MANAGED : 0,
    };
    device_state_allocate(state, call, &block);
}

static void create_physical(struct device_state *state, const struct call *call)
{
    bool is_on_host = call->values[VALUE_PLACE] & PHYSICAL_ON_HOST;
    struct call placed = is_on_host ? *call : numbered(state, call);
    placed.values[VALUE_PLACE] = !is_on_host;
    runtime_create_memory(state, &placed);
    struct held_block *block = device_state_find(state, LAYER_DEVICE, call->values[VALUE_HANDLE]);
    if (block && !call_failed(call))
        block->group = call->values[VALUE_CONTEXT];
}

static void create_image(struct device_state *state, const struct call *call)
{
    if (!call_failed(call))
        device_state_tally(state, NOTE_GAP, "The memory of a Level Zero image is left out");
}

static void destroy_context(struct device_state *state, const struct call *call)
{
    device_state_release_group(state, call, LAYER_DEVICE, call->values[VALUE_HANDLE]);
}

static void create_list(struct device_state *state, const struct call *call)
{
    if (!call_failed(call))
        handles_bind(state, call, call->values[VALUE_HANDLE], call->values[VALUE_OWNER]);
}

static void access_argument(struct device_state *state, const struct call *call, uint64_t argument)
{
    runtime_mem_access(state, call, argument, 0, ACCESS_INFERRED);
}

static void launch(struct device_state *state, const struct call *call)
{
    handles_launch(state, call, access_argument);
}

static void launch_with_arguments(struct device_state *state, const struct call *call)
{
    handles_set_arguments(state, call);
    launch(state, call);
}

static void launch_several(struct device_state *state, const struct call *call)
{
    device_state_launch(state, call, LAUNCH_KERNEL, call->probe->symbol,
                        handles_device(state, call), 0);
    device_state_tally(state, NOTE_REMARK, "The blocks that %s touches are not known",
                       call->probe->symbol);
}

static void copy(struct device_state *state, const struct call *call)
{
    struct call on_device = numbered(state, call);
    runtime_copy(state, &on_device);
}

/* ze_copy_region_t: an origin, then width, height and a depth that is 0 in two dimensions. */
static void copy_region(struct device_state *state, const struct call *call)
{
    struct call sized = *call;
    sized.values[VALUE_SIZE] = call_field(call, 0, 12, 4) * call_field(call, 0, 16, 4) *
                               MAX(call_field(call, 0, 20, 4), 1);
    copy(state, &sized);
}

static void fill(struct device_state *state, const struct call *call)
{
    struct call on_device = numbered(state, call);
    runtime_fill(state, &on_device);
}

// clang-format off
#define ALLOCATE(detail, size, pointer, ...) DEVICE_CALL(allocate, detail, 0, [VALUE_CONTEXT] = ARG(1), \
    [VALUE_SIZE] = ARG(size), [VALUE_ADDRESS] = OUT_POINTER(pointer), __VA_ARGS__)
#define DEVICES(...) ASIDE_WITH(STATUS_NONZERO, COPY_OF_LIST, handles_list_devices, &PLAIN, 0, \
    [VALUE_LIST_LENGTH] = FIELD32(2, 0), [VALUE_LIST] = ARG(3), __VA_ARGS__)
#define LIST ASIDE_CALL(create_list, &PLAIN, TRAIT_FOR_LAUNCHES, \
    [VALUE_OWNER] = ARG(2), [VALUE_HANDLE] = OUT_POINTER(4))
#define ON_HANDLE(effect, traits, handle) ENTERED_CALL(effect, &PLAIN, traits, [VALUE_HANDLE] = ARG(handle))
#define APPEND(effect, ...) DEVICE_CALL(effect, &PLAIN, TRAIT_FOR_LAUNCHES, [VALUE_OWNER] = ARG(1), __VA_ARGS__)
#define LAUNCH APPEND(launch, [VALUE_HANDLE] = ARG(2))
#define COPY(source) APPEND(copy, [VALUE_TARGET] = ARG(2), [VALUE_SOURCE] = ARG(source), \
    [VALUE_SIZE] = ARG((source) + 1))
#define FILL APPEND(fill, [VALUE_TARGET] = ARG(2), [VALUE_SIZE] = ARG(5))
/* Its region is in pixels of unknown size, so it has no bytes. */
#define COPY_IMAGE APPEND(copy, [VALUE_TARGET] = ARG(2), [VALUE_SOURCE] = ARG(3))

static const struct probe PROBES[] = {
    {LOADER, "zeDeviceGet", DEVICES()},
    {LOADER, "zeDeviceGetSubDevices", DEVICES([VALUE_OWNER] = ARG(1))},
    {LOADER, "zeContextDestroy", ON_HANDLE(destroy_context, 0, 1)},

    {LOADER, "zeMemAllocDevice", ALLOCATE(&PLAIN, 3, 6, [VALUE_OWNER] = ARG(5))},
    {LOADER, "zeMemAllocHost", ALLOCATE(&PLAIN, 3, 5, )},
    {LOADER, "zeMemAllocShared", ALLOCATE(&SHARED, 4, 7, [VALUE_OWNER] = ARG(6))},
    {LOADER, "zeMemFree", RUNTIME_RELEASE(&PLAIN, 0, 2)},
    {LOADER, "zeMemFreeExt", RUNTIME_RELEASE(&PLAIN, 0, 3)},
    {LOADER, "zeImageCreate", ASIDE_CALL(create_image, &PLAIN, 0, [VALUE_OWNER] = ARG(2))},

    {LOADER, "zePhysicalMemCreate", DEVICE_CALL(create_physical, &PLAIN, 0, [VALUE_CONTEXT] = ARG(1),
        [VALUE_OWNER] = ARG(2), [VALUE_PLACE] = FIELD32(3, 16), [VALUE_SIZE] = FIELD64(3, 24),
        [VALUE_HANDLE] = OUT_POINTER(4))},
    {LOADER, "zePhysicalMemDestroy", ON_HANDLE(runtime_release_memory, 0, 2)},
    {LOADER, "zeVirtualMemMap", ASIDE_CALL(runtime_map_memory, &PLAIN, 0,
        [VALUE_ADDRESS] = ARG(2), [VALUE_SIZE] = ARG(3), [VALUE_HANDLE] = ARG(4))},
    {LOADER, "zeVirtualMemUnmap", ENTERED_CALL(runtime_unmap_memory, &PLAIN, 0,
        [VALUE_ADDRESS] = ARG(2), [VALUE_SIZE] = ARG(3))},

    {LOADER, "zeKernelCreate", ASIDE_WITH(STATUS_NONZERO, TEXT_AT(VALUE_NAME), handles_name_kernel, &PLAIN,
        TRAIT_FOR_LAUNCHES, [VALUE_NAME] = FIELD64(2, 24), [VALUE_HANDLE] = OUT_POINTER(3))},
    {LOADER, "zeKernelDestroy", ON_HANDLE(handles_release_kernel, TRAIT_FOR_LAUNCHES, 1)},
    {LOADER, "zeKernelSetArgumentValue", HANDLES_SET_ARGUMENT(&PLAIN)},

    {LOADER, "zeCommandListCreate", LIST},
    {LOADER, "zeCommandListCreateImmediate", LIST},
    {LOADER, "zeCommandListAppendLaunchKernel", LAUNCH},
    {LOADER, "zeCommandListAppendLaunchKernelWithParameters", LAUNCH},
    /* The group's counts and sizes take two registers each. */
    {LOADER, "zeCommandListAppendLaunchKernelWithArguments", .row = {ACTION_DESCRIBE, LAYER_DEVICE, STATUS_NONZERO,
        .operands = {[VALUE_OWNER] = ARG(1), [VALUE_HANDLE] = ARG(2), [VALUE_PARAMETERS] = ARG(7)},
        .copies = {POINTED_AT(VALUE_PARAMETERS)}}, TRAIT_FOR_LAUNCHES, launch_with_arguments, &PLAIN},
    {LOADER, "zeCommandListAppendLaunchCooperativeKernel", LAUNCH},
    {LOADER, "zeCommandListAppendLaunchKernelIndirect", LAUNCH},
    {LOADER, "zeCommandListAppendLaunchMultipleKernelsIndirect", APPEND(launch_several, )},
    {LOADER, "zeCommandListAppendMemoryCopy", COPY(3)},
    {LOADER, "zeCommandListAppendMemoryCopyWithParameters", COPY(3)},
    {LOADER, "zeCommandListAppendMemoryCopyFromContext", COPY(4)},
    {LOADER, "zeCommandListAppendMemoryCopyRegion", .row = {ACTION_DESCRIBE, LAYER_DEVICE, STATUS_NONZERO,
        .operands = {[VALUE_OWNER] = ARG(1), [VALUE_TARGET] = ARG(2), [VALUE_SOURCE] = ARG(6), [VALUE_NAME] = ARG(7)},
        .copies = {BYTES_AT(VALUE_NAME, COPY_REGION_BYTES)}}, TRAIT_FOR_LAUNCHES, copy_region, &PLAIN},
    {LOADER, "zeCommandListAppendMemoryFill", FILL},
    {LOADER, "zeCommandListAppendMemoryFillWithParameters", FILL},
    {LOADER, "zeCommandListAppendImageCopyToMemory", COPY_IMAGE},
    {LOADER, "zeCommandListAppendImageCopyToMemoryExt", COPY_IMAGE},
    {LOADER, "zeCommandListAppendImageCopyFromMemory", COPY_IMAGE},
    {LOADER, "zeCommandListAppendImageCopyFromMemoryExt", COPY_IMAGE},
};
// clang-format on

const struct probe_list LEVEL_ZERO_PROBES = PROBE_LIST(PROBES, 1U << LAYER_DEVICE);
