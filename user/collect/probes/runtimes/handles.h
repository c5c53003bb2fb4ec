/*
 * For the runtimes that work as OpenCL does: a call names its device by a handle, and a kernel
 * keeps its arguments from one launch to the next.
 */
#pragma once

#include "collect/probes/runtimes/runtime.h"

enum handle_value {
    /* A device, or a context or queue that stands for one. */
    VALUE_OWNER = VALUE_ORDINAL,
    /* An array of handles or pointers. */
    VALUE_LIST = VALUE_NAME,
    VALUE_LIST_ROOM = VALUE_SIZE,
    VALUE_LIST_LENGTH = VALUE_HEIGHT,
    /* A kernel's argument. */
    VALUE_ARGUMENT = VALUE_TARGET,
    VALUE_ARGUMENT_INDEX = VALUE_SOURCE,
};

#define MAX_LISTED 64

// clang-format off
#define COPY_OF_LIST BYTES_AT(VALUE_LIST, MAX_LISTED * sizeof(uint64_t))
/* An ASIDE_CALL with a status of its own, and with a copy. */
#define ASIDE_WITH(status, copy, effect_, detail_, traits_, ...) \
    .row = {ACTION_DESCRIBE, LAYER_NONE, status, PROBE_STACKLESS, .operands = {__VA_ARGS__}, \
            .copies = {copy}}, \
    traits_, effect_, detail_
#define NO_COPY {COPY_NONE}
#define HANDLES_SET_ARGUMENT(detail) ASIDE_CALL(handles_set_argument, detail, TRAIT_FOR_ACCESSES, \
    [VALUE_HANDLE] = ARG(1), [VALUE_ARGUMENT_INDEX] = ARG(2), [VALUE_SIZE] = ARG(3), \
    [VALUE_ARGUMENT] = FIELD64(4, 0))
// clang-format on

/*
 * Devices are numbered in the order in which the program is told of them, in VALUE_LIST. If the
 * row has VALUE_OWNER, they are parts of that device, and share its number.
 */
probe_effect handles_list_devices;
/* Gives it the next number, unless it has one. */
void handles_meet_device(struct device_state *state, const struct call *call, uint64_t device);
/* From now on `handle` stands for the same device as `device`; for none, if that is 0. */
void handles_bind(struct device_state *state, const struct call *call, uint64_t handle,
                  uint64_t device);
bool handles_is_bound(struct device_state *state, const struct call *call, uint64_t handle);
/* Of VALUE_OWNER. If that is not known, it is 0, and a note says so. */
uint32_t handles_ordinal(struct device_state *state, const struct call *call);
const char *handles_device(struct device_state *state, const struct call *call);

/* On the kernel in VALUE_HANDLE. A name is the first copy; a clone is of VALUE_SOURCE. */
probe_effect handles_name_kernel, handles_clone_kernel, handles_set_argument;
/* Sets them all, from the first copy: a COPY_POINTED of an array of pointers to them. */
probe_effect handles_set_arguments;
probe_effect handles_retain_kernel, handles_release_kernel;

typedef void argument_visitor(struct device_state *state, const struct call *call,
                              uint64_t argument);
/* Begins a launch, and calls `visit` for each argument that is as wide as a pointer. */
void handles_launch(struct device_state *state, const struct call *call, argument_visitor *visit);
