/*
 * A double of Ascend's libruntime. It numbers devices as hicann/runtime does: see GetVisibleDevices
 * in src/runtime/core/src/runtime.cc, and the conversions in src/runtime/api/impl/api_error.cc.
 */
#include "../device_double.h"
#include "ascend.h"

#define DEVICES 16
#define FIRST_CONTEXT 0x620000000000

static uint32_t hal_numbers[DEVICES], references[DEVICES];
static int32_t device_count;
static __thread int32_t current;

static int start(int32_t *count)
{
    mmSysGetEnv(1); /* it reads other variables too */
    char *list = mmSysGetEnv(3000);
    for (; device_count < DEVICES && (!list || *list); device_count++)
        hal_numbers[device_count] =
            list ? strtoul(list + (*list == ','), &list, 10) : (uint32_t)device_count;
    *count = device_count;
    return 0;
}

static int choose(int32_t device)
{
    if (device >= device_count)
        return REFUSED;
    references[current = device]++;
    return 0;
}

static int reset(int32_t device, uint32_t references_left)
{
    references[device] = references_left;
    return references_left ? 0 : drvMemDeviceClose(hal_numbers[device]);
}

static int create(void **handle, size_t size, struct hal_place *place)
{
    if (place->side == 1)
        place->device = hal_numbers[place->device];
    return halMemCreate(handle, size, place, 0);
}

static int get_context(void **context)
{
    *context = (char *)FIRST_CONTEXT + current;
    return 0;
}

static int set_context(void *context)
{
    current = (int32_t)((uintptr_t)context - FIRST_CONTEXT);
    return 0;
}

// clang-format off
DOES(start(count), rtGetDeviceCount, int32_t *count)
DOES(choose(device), rtSetDevice, int32_t device)
DOES(reset(device, references[device] - 1), rtDeviceReset, int32_t device)
DOES(reset(device, 0), rtDeviceResetForce, int32_t device)
DOES(choose(device) ?: get_context(context), rtCtxCreateEx, void **context, uint32_t flags, int32_t device)
DOES(get_context(context), rtCtxGetCurrent, void **context)
DOES(set_context(context), rtCtxSetCurrent, void *context)
DOES(halMemAlloc(out, size, hal_kind | hal_numbers[current]), rtMalloc, void **out, uint64_t size, uint64_t hal_kind)
DOES(create(handle, size, place), rtMallocPhysical, void **handle, size_t size, struct hal_place *place, uint64_t flags)
DOES(take_from(0x630000000000, function, 0), rtBinaryGetFunctionByName, void *binary, const char *name, void **function)
DOES(take_from(0x630000000000, function, 0), rtsFuncGetByName, void *binary, const char *name, void **function)
DOES_NOTHING(rtFunctionRegister, void *binary, const void *stub, const char *name, const void *details, uint32_t mode)
DOES_NOTHING(rtKernelLaunch, const void *stub, uint32_t blocks, void *arguments, uint32_t size, void *shared, void *stream)
DOES_NOTHING(rtKernelLaunchWithFlagV2, const void *stub, uint32_t blocks, struct launch_arguments *arguments, void *shared, void *stream, uint32_t flags, const void *settings)
DOES_NOTHING(rtKernelLaunchWithHandleV2, void *binary, uint64_t tiling, uint32_t blocks, struct launch_arguments *arguments, void *shared, void *stream, const void *settings)
DOES_NOTHING(rtLaunchKernelWithArgsArray, void *function, uint32_t blocks, void *stream, void *settings, void **arguments)
DOES_NOTHING(rtsLaunchKernelWithHostArgs, void *function, uint32_t blocks, void *stream, void *settings, void *arguments, uint32_t size, void *holders, uint32_t count)
DOES_NOTHING(rtsLaunchKernelWithConfig, void *function, uint32_t blocks, void *stream, void *settings, void *arguments, void *reserved)
DOES_NOTHING(rtsLaunchKernelWithDevArgs, void *function, uint32_t blocks, void *stream, void *settings, const void *arguments, uint32_t size, void *reserved)
DOES_NOTHING(rtLaunchKernelByFuncHandle, void *function, uint32_t blocks, void *arguments, void *stream)
DOES_NOTHING(rtLaunchKernelByFuncHandleV2, void *function, uint32_t blocks, void *arguments, void *stream, const void *settings)
DOES_NOTHING(rtLaunchKernelByFuncHandleV3, void *function, uint32_t blocks, const struct launch_arguments *arguments, void *stream, const void *settings)
// clang-format on
