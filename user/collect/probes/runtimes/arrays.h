/* Arrays for textures, which CUDA and HIP describe alike. */
#pragma once

#include "collect/probes/runtimes/runtime.h"

/* A descriptor, spread over a call's values. */
enum array_value {
    ARRAY_WIDTH = VALUE_SIZE,
    ARRAY_HEIGHT = VALUE_HEIGHT,
    ARRAY_DEPTH = VALUE_HANDLE,
    ARRAY_FORMAT = VALUE_NAME,
    ARRAY_CHANNELS = VALUE_PLACE,
    ARRAY_LEVELS = VALUE_SOURCE,
};

// clang-format off
#define RUNTIME_ARRAY(detail, format_at, ...) DEVICE_CALL(runtime_create_array, detail, 0, \
    [VALUE_ADDRESS] = OUT_POINTER(1), [ARRAY_WIDTH] = FIELD64(2, 0), [ARRAY_HEIGHT] = FIELD64(2, 8), \
    [ARRAY_FORMAT] = FIELD32(2, format_at), [ARRAY_CHANNELS] = FIELD32(2, (format_at) + 4), __VA_ARGS__)
// clang-format on

probe_effect runtime_create_array;
/* Over all levels. */
uint64_t array_elements(const struct call *call);
