/* What CUDA and HIP have in common: the forms of their rows, arrays for textures, and batches. */
#pragma once

#include "collect/probes/runtimes/streams.h"

/* An array's descriptor, spread over a call's values. */
enum array_value {
    ARRAY_WIDTH = VALUE_SIZE,
    ARRAY_HEIGHT = VALUE_HEIGHT,
    ARRAY_DEPTH = VALUE_HANDLE,
    ARRAY_FORMAT = VALUE_NAME,
    ARRAY_CHANNELS = VALUE_PLACE,
    ARRAY_LEVELS = VALUE_SOURCE,
};

/* A batch's arrays are copied blindly, up to this many copies. */
#define MAX_BATCH 64
#define MAX_BATCH_3D 16
#define BATCH_3D_BYTES 112 /* CUDA_MEMCPY3D_BATCH_OP */
#define BATCH_COUNT VALUE_HEIGHT

// clang-format off
/* These use PLAIN, the struct runtime_row for device memory that the including file defines. */
#define STREAMS TRAIT_PER_THREAD
#define ALLOCATE(detail) RUNTIME_ALLOCATE(detail, 0, 1, 2)
#define COPY(target, source, size) RUNTIME_COPY(&PLAIN, STREAMS, target, source, size)
#define UNOPENED(...) DEVICE_CALL(runtime_launch_unopened, &PLAIN, STREAMS | TRAIT_FOR_LAUNCHES, __VA_ARGS__)
#define FILL(detail) RUNTIME_FILL(detail, STREAMS, 1, 3)
#define WITH_DEVICE(effect, ordinal) ASIDE_CALL(effect, &PLAIN, 0, \
    [VALUE_HANDLE] = OUT_POINTER(1), [VALUE_ORDINAL] = ARG(ordinal))
#define ON_HANDLE(effect) ENTERED_CALL(effect, &PLAIN, 0, [VALUE_HANDLE] = ARG(1))
#define COPY_BY_STRUCT(effect, size) \
    .row = {ACTION_DESCRIBE, LAYER_DEVICE, STATUS_NONZERO, .operands = {[VALUE_NAME] = ARG(1)}, \
            .copies = {BYTES_AT(VALUE_NAME, size)}}, STREAMS | TRAIT_FOR_LAUNCHES, effect, &PLAIN
#define FILL_2D(detail) DEVICE_CALL(runtime_fill, detail, STREAMS | TRAIT_FOR_LAUNCHES, \
    [VALUE_TARGET] = ARG(1), [VALUE_SIZE] = ARG(4), [VALUE_HEIGHT] = ARG(5))
#define COPY_BATCH .row = {ACTION_DESCRIBE, LAYER_DEVICE, STATUS_NONZERO, \
    .operands = {[VALUE_TARGET] = ARG(1), [VALUE_SOURCE] = ARG(2), [VALUE_SIZE] = ARG(3), [BATCH_COUNT] = ARG(4)}, \
    .copies = {BYTES_AT(VALUE_TARGET, 8 * MAX_BATCH), BYTES_AT(VALUE_SOURCE, 8 * MAX_BATCH), \
               BYTES_AT(VALUE_SIZE, 8 * MAX_BATCH)}}, STREAMS | TRAIT_FOR_LAUNCHES, runtime_copy_batch, &PLAIN
#define COPY_BATCH_3D .row = {ACTION_DESCRIBE, LAYER_DEVICE, STATUS_NONZERO, \
    .operands = {[BATCH_COUNT] = ARG(1), [VALUE_NAME] = ARG(2)}, \
    .copies = {BYTES_AT(VALUE_NAME, MAX_BATCH_3D * BATCH_3D_BYTES)}}, \
    STREAMS | TRAIT_FOR_LAUNCHES, runtime_copy_batch_3d, &PLAIN
#define NAME_KERNEL RUNTIME_NAME_KERNEL(&PLAIN, STATUS_NONZERO, OUT_POINTER(1), ARG(3))
/* A program that enumerates a module's kernels is given only handles, and asks for their names. */
#define TELL_NAME RUNTIME_NAME_KERNEL(&PLAIN, STATUS_NONZERO, ARG(2), OUT_POINTER(1))
#define ALIAS_KERNEL ASIDE_CALL(runtime_alias_kernel, &PLAIN, TRAIT_FOR_LAUNCHES, \
    [VALUE_HANDLE] = OUT_POINTER(1), [VALUE_SOURCE] = ARG(2))
#define RUNTIME_ARRAY(detail, format_at, ...) DEVICE_CALL(runtime_create_array, detail, 0, \
    [VALUE_ADDRESS] = OUT_POINTER(1), [ARRAY_WIDTH] = FIELD64(2, 0), [ARRAY_HEIGHT] = FIELD64(2, 8), \
    [ARRAY_FORMAT] = FIELD32(2, format_at), [ARRAY_CHANNELS] = FIELD32(2, (format_at) + 4), __VA_ARGS__)
// clang-format on

/* batches.c. With no BATCH_COUNT, a batch in three dimensions has one copy. */
probe_effect runtime_copy_batch, runtime_copy_batch_3d;

probe_effect runtime_create_array;
/* Over all levels. */
uint64_t array_elements(const struct call *call);
