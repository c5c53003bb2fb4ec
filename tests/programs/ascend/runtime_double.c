/* A double of Ascend's libruntime. Its declarations are our own. */
#include "../device_double.h"
#include "ascend.h"

// clang-format off
DOES(device < 8 ? 0 : REFUSED, rtSetDevice, int32_t device)
DOES_NOTHING(rtDeviceReset, int32_t device)
DOES_NOTHING(rtFunctionRegister, void *binary, const void *stub, const char *name, const void *details, uint32_t mode)
DOES_NOTHING(rtKernelLaunch, const void *stub, uint32_t blocks, void *arguments, uint32_t size, void *shared, void *stream)
DOES_NOTHING(rtKernelLaunchWithFlagV2, const void *stub, uint32_t blocks, struct launch_arguments *arguments, void *shared, void *stream, uint32_t flags, const void *settings)
DOES_NOTHING(rtKernelLaunchWithHandleV2, void *binary, uint64_t tiling, uint32_t blocks, struct launch_arguments *arguments, void *shared, void *stream, const void *settings)
// clang-format on
