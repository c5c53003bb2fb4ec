/*
 * PyTorch's allocators. The CPU's is a plain pair of functions. Those of the devices tell the
 * profiler of every block, whether or not one is running, so those calls are probed.
 */
#include "collect/ledgers/device_state.h"

#define C10 "libc10.so"

enum report_value {
    REPORTED_RESERVE = VALUE_OLD_SIZE,
    REPORTED_DEVICE = VALUE_FLAGS, /* a c10::Device: a byte of type, then a byte of index */
};

/* By c10::DeviceType. */
#define TYPE_CPU 0
static const char *const FAMILIES[] = {[1] = "cuda", [6] = "hip", [12] = "xpu"};

/* Records the reserve. NULL if the report is not to be entered. */
static const char *reporting_device(struct device_state *state, const struct call *call)
{
    uint8_t type = call->values[REPORTED_DEVICE], index = call->values[REPORTED_DEVICE] >> 8;
    /* It reports only under a profiler, and what alloc_cpu has shown already. */
    if (type == TYPE_CPU)
        return NULL;
    if (type >= G_N_ELEMENTS(FAMILIES) || !FAMILIES[type]) {
        device_state_tally(state, NOTE_GAP, "PyTorch's memory on device type %u was left out",
                           type);
        return NULL;
    }
    const char *device = device_state_device(state, FAMILIES[type], index);
    device_state_reserve(state, device, call->values[REPORTED_RESERVE]);
    return device;
}

static void report_usage(struct device_state *state, const struct call *call)
{
    const char *device = reporting_device(state, call);
    uint64_t address = call->values[VALUE_ADDRESS], size = call->values[VALUE_SIZE];
    if (device && (int64_t)size < 0)
        device_state_release(state, call, LAYER_POOL, address);
    else if (device)
        device_state_allocate(state, call,
                              &(struct held_block){LAYER_POOL, device, address, .size = size});
}

static void report_failure(struct device_state *state, const struct call *call)
{
    const char *device = reporting_device(state, call);
    if (device)
        device_state_fail(
            state, call,
            &(struct held_block){LAYER_POOL, device, .size = call->values[VALUE_SIZE]});
}

// clang-format off
#define REPORT(function, ...) \
    .row = {ACTION_DESCRIBE, LAYER_POOL, STATUS_UNSEEN, .operands = {__VA_ARGS__}}, .effect = function
#define USAGE REPORT(report_usage, [VALUE_ADDRESS] = ARG(1), [VALUE_SIZE] = ARG(2), \
    [REPORTED_RESERVE] = ARG(4), [REPORTED_DEVICE] = ARG(5))
#define FAILURE REPORT(report_failure, [VALUE_SIZE] = ARG(1), \
    [REPORTED_RESERVE] = ARG(3), [REPORTED_DEVICE] = ARG(4))

static const struct probe PROBES[] = {
    {C10, "_ZN3c109alloc_cpuEm", .row = {ACTION_ALLOCATE, LAYER_POOL, STATUS_NULL, PROBE_THROWS,
        .operands = {[VALUE_ADDRESS] = RETURNED, [VALUE_SIZE] = ARG(1)}}},
    {C10, "_ZN3c108free_cpuEPv", .row = {ACTION_RELEASE, LAYER_POOL, STATUS_UNSEEN,
        .operands = {[VALUE_OLD_ADDRESS] = ARG(1)}}},
    {C10, "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE", USAGE},
    {C10, "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE", FAILURE},
    /* The totals are signed in PyTorch 1. */
    {C10, "_ZN3c1027reportMemoryUsageToProfilerEPvlllNS_6DeviceE", USAGE},
    {C10, "_ZN3c1027reportOutOfMemoryToProfilerElllNS_6DeviceE", FAILURE},
};
// clang-format on

const struct probe_list PYTORCH_PROBES = PROBE_LIST(PROBES, 1U << LAYER_POOL);
