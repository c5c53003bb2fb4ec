/*
 * Ascend's devmm. Its commands share one struct, whose size differs between releases while its
 * first 32 bytes do not: the logical device at 0, an address or an id at 16, and a size at 24.
 */
#include "collect/probes/drivers/driver.h"

#define HEAD_SIZE 32
#define ID_KEY (UINT64_C(1) << 63) /* no address has this bit */

static uint64_t key_of(const struct call *call)
{
    const struct command *command = call->probe->detail;
    return command->handle_at ? ID_KEY | ioctl_u32(call, command->handle_at) : ioctl_u64(call, 16);
}

static bool has_head(struct device_state *state, const struct call *call)
{
    if (_IOC_SIZE(call->values[IOCTL_COMMAND]) >= HEAD_SIZE)
        return true;
    driver_count_unknown_size(state, call);
    return false;
}

static void allocate(struct device_state *state, const struct call *call, struct driver_file *file)
{
    if (has_head(state, call))
        driver_allocate(state, call, file, key_of(call),
                        device_state_device(state, "npu", ioctl_u32(call, 0)), ioctl_u64(call, 24),
                        false);
}

static void release(struct device_state *state, const struct call *call, struct driver_file *file)
{
    if (has_head(state, call))
        driver_release(state, call, file, key_of(call));
}

// clang-format off
#define DEVMM(number, name, decode, id_at, when) IOCTL_ROW(TYPE_AND_NUMBER, _IO('M', number), \
    ((const struct command){DRIVER_DEVMM, "DEVMM_SVM_" name, decode, .handle_at = (id_at)}), when, \
    IOCTL_OPERANDS(), .copies = {BYTES_AT(IOCTL_STRUCT, HEAD_SIZE)})

static const struct probe PROBES[] = {
    DEVMM(3, "ALLOC", allocate, 0, WITH_STACK),
    DEVMM(4, "FREE_PAGES", release, 0, AT_ENTRY),
    DEVMM(50, "MEM_CREATE", allocate, 16, WITH_STACK),
    DEVMM(51, "MEM_RELEASE", release, 16, AT_ENTRY),
};
// clang-format on

const struct probe_list DEVMM_PROBES = DRIVER_LIST(PROBES);
