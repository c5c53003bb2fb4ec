#include "collect/probes/runtimes/ascend_numbers.h"

#include "process/procfs.h"

#define VISIBLE "ASCEND_RT_VISIBLE_DEVICES"
#define VISIBLE_ID 3000 /* its number for mmSysGetEnv */
#define MAX_LISTED 64

struct visible {
    bool is_known;
    uint64_t devices; /* a bit for each, as the list must ascend; 0 if there is no list */
};

static struct visible *visible_of(struct device_state *state)
{
    static const struct state_class CLASS = {.size = sizeof(struct visible)};
    return device_state_state(state, &CLASS);
}

/* As for the runtime, the list ends at whatever is not a number. */
static struct visible parse(const char *list)
{
    struct visible visible = {.is_known = true};
    while (list && g_ascii_isdigit(*list)) {
        char *end;
        uint64_t number = g_ascii_strtoull(list, &end, 10);
        if (number >= MAX_LISTED)
            break;
        visible.devices |= UINT64_C(1) << number;
        list = *end == ',' ? end + 1 : NULL;
    }
    return visible;
}

/* Workers often set the variable themselves, which /proc does not show. The runtime reads it once.
 */
static void learn_variable(struct device_state *state, const struct call *call)
{
    struct visible *visible = visible_of(state);
    if ((uint32_t)call->values[VALUE_FLAGS] == VISIBLE_ID && !visible->is_known)
        *visible = parse(call_text(call, 0));
}

/* One that has ended by now most likely had our environment. */
static struct visible as_started(pid_t pid)
{
    g_auto(GStrv) environment = procfs_environment(pid);
    return parse(*environment ? g_environ_getenv(environment, VISIBLE) : g_getenv(VISIBLE));
}

uint32_t ascend_ordinal(struct device_state *state, uint32_t hal_number)
{
    struct visible *visible = visible_of(state);
    if (!visible->is_known)
        *visible = as_started(device_state_pid(state));
    if (!visible->devices || hal_number >= MAX_LISTED)
        return hal_number;
    uint64_t bit = UINT64_C(1) << hal_number;
    uint32_t listed_before = __builtin_popcountll(visible->devices & (bit - 1));
    if (visible->devices & bit)
        return listed_before;
    uint32_t ordinal = __builtin_popcountll(visible->devices) + hal_number - listed_before;
    device_state_tally(state, NOTE_REMARK,
                       "The driver's device %u is not in " VISIBLE ", so it was named %s",
                       hal_number, device_state_device(state, ASCEND_FAMILY, ordinal));
    return ordinal;
}

// clang-format off
static const struct probe PROBES[] = {
    {"libmmpa.so", "mmSysGetEnv", .row = {ACTION_DESCRIBE, LAYER_NONE, STATUS_NONE, PROBE_STACKLESS,
        .operands = {[VALUE_FLAGS] = ARG(1), [VALUE_ADDRESS] = RETURNED},
        .copies = {TEXT_AT(VALUE_ADDRESS)}}, .effect = learn_variable},
};
// clang-format on

const struct probe_list ASCEND_NUMBER_PROBES =
    PROBE_LIST(PROBES, 1U << LAYER_DEVICE | 1U << LAYER_DRIVER);
