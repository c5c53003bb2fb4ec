/*
 * With version 3 of Ascend's svm, the HAL asks a process on the device for memory, by a message.
 * The request and its answer are different ioctls, so the HAL's function that makes both is probed.
 */
#include "collect/probes/drivers/driver.h"
#include "collect/probes/runtimes/ascend_numbers.h"

enum message_value {
    MESSAGE_DEVICE = VALUE_OLD_ADDRESS,
    MESSAGE_BYTES = VALUE_SIZE,
    MESSAGE_EVENT = VALUE_FLAGS,
    MESSAGE_SUBEVENT = VALUE_PROTECTION,
    MESSAGE_REQUEST = VALUE_OLD_SIZE,
    MESSAGE_REPLY = VALUE_OFFSET,
};

enum message_copy {
    COPY_REQUEST,
    COPY_REPLY, /* it begins with the device's status */
};

#define EVENT_FOR_DRIVER 27
#define POPULATE 130
#define DEPOPULATE 131
/* Both requests, with their header. Version 2 has other messages of these numbers. */
#define REQUEST_BYTES 40
#define ADDRESS_AT 8
#define SIZE_AT 16

static void populate(struct device_state *state, const struct call *call)
{
    uint32_t ordinal = ascend_ordinal(state, call->values[MESSAGE_DEVICE]);
    struct held_block block = {
        .layer = LAYER_DRIVER,
        .device = device_state_device(state, ASCEND_FAMILY, ordinal),
        .address = call_field(call, COPY_REQUEST, ADDRESS_AT, 8),
        .size = call_field(call, COPY_REQUEST, SIZE_AT, 8),
        .is_opaque = true,
    };
    if (call_field(call, COPY_REPLY, 0, 4))
        device_state_fail(state, call, &block);
    else
        device_state_allocate(state, call, &block);
}

static void enter_message(struct device_state *state, const struct call *call)
{
    if (call->values[MESSAGE_EVENT] != EVENT_FOR_DRIVER ||
        call->values[MESSAGE_BYTES] != REQUEST_BYTES)
        return;
    /* The HAL keeps the addresses until this call returns, so no other thread has them yet. */
    if (call->values[MESSAGE_SUBEVENT] == DEPOPULATE)
        device_state_release(state, call, LAYER_DRIVER,
                             call_field(call, COPY_REQUEST, ADDRESS_AT, 8));
    else if (call->values[MESSAGE_SUBEVENT] == POPULATE)
        populate(state, call);
}

// clang-format off
static const struct probe PROBES[] = {
    {"libascend_hal.so", "halEschedSubmitEventSync", .row = {ACTION_DESCRIBE, LAYER_DRIVER, STATUS_NONZERO,
        .operands = {[MESSAGE_DEVICE] = ARG(1), [MESSAGE_EVENT] = FIELD32(2, 8),
                     [MESSAGE_SUBEVENT] = FIELD32(2, 12), [MESSAGE_BYTES] = FIELD32(2, 16),
                     [MESSAGE_REQUEST] = FIELD64(2, 24), [MESSAGE_REPLY] = FIELD64(4, 0)},
        .copies = {BYTES_AT(MESSAGE_REQUEST, REQUEST_BYTES), BYTES_AT(MESSAGE_REPLY, 8)}},
        .effect = enter_message},
};
// clang-format on

const struct probe_list SVM_MESSAGE_PROBES = DRIVER_LIST(PROBES);
