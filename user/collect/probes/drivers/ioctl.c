/* libc's ioctl, and the calls that end or copy a descriptor. The decoders' lists follow. */
#include "collect/probes/drivers/driver.h"

// clang-format off
#define DUPLICATE .row = {ACTION_DESCRIBE, LAYER_NONE, AT_RETURN, \
    .operands = {[IOCTL_DESCRIPTOR] = OWN_DESCRIPTOR(1), [IOCTL_FIRST] = RETURNED}}, .effect = driver_duplicate

static const struct probe PROBES[] = {
    /* A cancellation point, so its return address is left alone. */
    {NULL, "close", .row = {ACTION_DESCRIBE, LAYER_NONE, AT_ENTRY,
        .operands = {[IOCTL_DESCRIPTOR] = OWN_DESCRIPTOR(1)}}, .effect = driver_close},
    /* closefrom calls it too. */
    {"libc.", "close_range", .row = {ACTION_DESCRIBE, LAYER_NONE, AT_ENTRY, .operands = {
        [IOCTL_DESCRIPTOR] = OWN_DESCRIPTOR(1), [IOCTL_FIRST] = ARG(2), [IOCTL_SECOND] = ARG(3)}},
        .effect = driver_close_range},
    {"libc.", "dup", DUPLICATE},
    {"libc.", "dup2", DUPLICATE},
    {"libc.", "dup3", DUPLICATE},
    /* Last, as it selects among the rows after it. It may block, and be unwound from a handler. */
    {NULL, "ioctl", .row = {ACTION_SELECT, LAYER_DRIVER, STATUS_NEGATIVE, PROBE_THROWS}},
};
// clang-format on

const struct probe_list IOCTL_PROBES = DRIVER_LIST(PROBES);
