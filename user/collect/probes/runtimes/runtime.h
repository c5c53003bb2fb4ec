/*
 * Rows and effects for the runtimes that work as CUDA does: blocks are pointers, and each thread
 * has a current device.
 */
#pragma once

#include "collect/ledgers/device_state.h"

/* Define one for each family of devices: {"cuda", RUNTIME_STATE}. */
struct runtime {
    const char *family;
    struct state_class state;
};

/* A kernel that keeps its arguments from one launch to the next. */
struct kernel_object {
    char *name; /* or NULL */
    GArray *arguments;
    uint32_t further_references;
};

/* What one runtime keeps for each image. */
struct runtime_state {
    GHashTable *threads, *contexts, *primary_references; /* devices.c */
    GHashTable *streams, *pools;                         /* streams.c */
    GHashTable *captures; /* from a stream or event to the stream in which its capture began */
    GHashTable *ordinals; /* of the device that a handle belongs to */
    GHashTable *handles;  /* virtual_memory.c */
    struct range_map *mappings;
    uint64_t numbered_blocks;
    GHashTable *kernels;        /* launches.c */
    GHashTable *kernel_objects; /* struct kernel_object: handles.c */
    uint32_t device_count;      /* handles.c */
    GHashTable *memory_objects; /* opencl_memory.c */
};

void runtime_state_start(void *state);
void runtime_state_clear(void *pointer);

enum memory_kind {
    MEMORY_DEVICE,
    MEMORY_MANAGED,
    MEMORY_PINNED, /* its ledger is the host's */
    MEMORY_POOLED, /* from a stream-ordered pool, which outlives contexts */
};

/* A row's `detail`. */
struct runtime_row {
    const struct runtime *runtime;
    enum memory_kind kind;
    unsigned unit; /* bytes for each one of VALUE_SIZE; 0 is 1 */
};

/* Further meanings of a call's values. */
enum runtime_value {
    VALUE_SOURCE = VALUE_OLD_ADDRESS,
    VALUE_TARGET = VALUE_ADDRESS,
    VALUE_HEIGHT = VALUE_DURATION + 1, /* multiplies the size, if the row has it */
    VALUE_ORDINAL,                     /* of a device, where the call names one */
    VALUE_HANDLE,                      /* a context, pool, kernel or piece of physical memory */
    VALUE_NAME,
    VALUE_PLACE, /* see runtime_create_memory() */
    /* A launch needs no size or height. */
    VALUE_PARAMETERS = VALUE_NAME,
    VALUE_BUFFER_KEY = VALUE_SOURCE,
    VALUE_BUFFER = VALUE_TARGET,
    VALUE_BUFFER_SIZE = VALUE_HEIGHT,
};

#define PACKED_PARAMETER_BYTES 1024
#define POINTED_STRIDE (1 + POINTED_WORDS)

// clang-format off
#define RUNTIME_STATE {sizeof(struct runtime_state), runtime_state_start, runtime_state_clear}

/*
 * The part of a struct probe after the library and symbol; the operands come last. A call returns
 * 0 for success. A DEVICE_CALL hides other calls of its layer inside it. An ASIDE_CALL has no
 * layer, so it is seen anywhere.
 */
#define DEVICE_CALL(effect_, detail_, traits_, ...) \
    .row = {ACTION_DESCRIBE, LAYER_DEVICE, STATUS_NONZERO, .operands = {__VA_ARGS__}}, \
    traits_, effect_, detail_
#define ASIDE_CALL(effect_, detail_, traits_, ...) \
    .row = {ACTION_DESCRIBE, LAYER_NONE, STATUS_NONZERO, PROBE_STACKLESS, .operands = {__VA_ARGS__}}, \
    traits_, effect_, detail_
/* Seen at its entry alone, as a release must be: another thread may reuse the address at once. */
#define ENTERED_CALL(effect_, detail_, traits_, ...) \
    .row = {ACTION_DESCRIBE, LAYER_NONE, STATUS_UNSEEN, PROBE_STACKLESS, .operands = {__VA_ARGS__}}, \
    traits_, effect_, detail_

#define RUNTIME_ALLOCATE(detail, traits, pointer, size) DEVICE_CALL(runtime_allocate, detail, traits, \
    [VALUE_ADDRESS] = OUT_POINTER(pointer), [VALUE_SIZE] = ARG(size))
#define RUNTIME_ALLOCATE_PITCHED(detail) DEVICE_CALL(runtime_allocate, detail, 0, \
    [VALUE_ADDRESS] = OUT_POINTER(1), [VALUE_SIZE] = OUT_POINTER(2), [VALUE_SOURCE] = ARG(3), \
    [VALUE_HEIGHT] = ARG(4))
#define RUNTIME_REGISTER(detail) DEVICE_CALL(runtime_register, detail, 0, \
    [VALUE_ADDRESS] = ARG(1), [VALUE_SIZE] = ARG(2))
#define RUNTIME_RELEASE(detail, traits, pointer) ENTERED_CALL(runtime_release, detail, traits, \
    [VALUE_OLD_ADDRESS] = ARG(pointer))
#define RUNTIME_MAP(detail) ASIDE_CALL(runtime_map_memory, detail, 0, \
    [VALUE_ADDRESS] = ARG(1), [VALUE_SIZE] = ARG(2), [VALUE_HANDLE] = ARG(4))
#define RUNTIME_UNMAP(detail) ENTERED_CALL(runtime_unmap_memory, detail, 0, \
    [VALUE_ADDRESS] = ARG(1), [VALUE_SIZE] = ARG(2))
#define RUNTIME_RETAIN(detail) ASIDE_CALL(runtime_retain_memory, detail, 0, [VALUE_HANDLE] = OUT_POINTER(1))
#define RUNTIME_COPY(detail, traits, target, source, size) DEVICE_CALL(runtime_copy, detail, \
    (traits) | TRAIT_FOR_LAUNCHES, [VALUE_TARGET] = ARG(target), [VALUE_SOURCE] = ARG(source), \
    [VALUE_SIZE] = ARG(size))
/* The height follows the width. */
#define RUNTIME_COPY_2D(detail, traits, target, source, width) DEVICE_CALL(runtime_copy, detail, \
    (traits) | TRAIT_FOR_LAUNCHES, [VALUE_TARGET] = ARG(target), [VALUE_SOURCE] = ARG(source), \
    [VALUE_SIZE] = ARG(width), [VALUE_HEIGHT] = ARG((width) + 1))
#define RUNTIME_FILL(detail, traits, target, size) DEVICE_CALL(runtime_fill, detail, \
    (traits) | TRAIT_FOR_LAUNCHES, [VALUE_TARGET] = ARG(target), [VALUE_SIZE] = ARG(size))
// NOLINTBEGIN(bugprone-macro-parentheses): an operand is an initialiser in braces
/* `handle` is an operand; `parameters` and `extra` number the arguments, and `extra` may be 0. */
#define RUNTIME_LAUNCH(detail, traits, handle, parameters, extra) \
    .row = {ACTION_DESCRIBE, LAYER_DEVICE, STATUS_NONZERO, \
            .operands = {[VALUE_HANDLE] = handle, [VALUE_PARAMETERS] = ARG(parameters), \
                         [VALUE_BUFFER_KEY] = FIELD64(extra, 0), [VALUE_BUFFER] = FIELD64(extra, 8), \
                         [VALUE_BUFFER_SIZE] = FIELD64(extra, 24)}, \
            .copies = {POINTED_AT(VALUE_PARAMETERS), BYTES_AT(VALUE_BUFFER, PACKED_PARAMETER_BYTES), \
                       BYTES_AT(VALUE_BUFFER_SIZE, 8)}}, \
    (traits) | TRAIT_FOR_LAUNCHES, runtime_launch, detail
/* For parameters in one buffer, whose address and size are these operands. */
#define RUNTIME_LAUNCH_PACKED(detail, buffer, size) \
    .row = {ACTION_DESCRIBE, LAYER_DEVICE, STATUS_NONZERO, \
            .operands = {[VALUE_HANDLE] = ARG(1), [VALUE_BUFFER] = buffer, [VALUE_BUFFER_SIZE] = size}, \
            .copies = {POINTED_AT(VALUE_PARAMETERS), BYTES_AT(VALUE_BUFFER, PACKED_PARAMETER_BYTES)}}, \
    TRAIT_FOR_LAUNCHES, runtime_launch, detail
#define RUNTIME_LAUNCH_UNREAD(detail) DEVICE_CALL(runtime_launch_unread, detail, TRAIT_FOR_LAUNCHES, \
    [VALUE_HANDLE] = ARG(1))
/* `handle` and `name` are operands. */
#define RUNTIME_NAME_KERNEL(detail, status, handle, name) \
    .row = {ACTION_DESCRIBE, LAYER_NONE, status, PROBE_STACKLESS, \
            .operands = {[VALUE_HANDLE] = handle, [VALUE_NAME] = name}, \
            .copies = {TEXT_AT(VALUE_NAME)}}, \
    TRAIT_FOR_LAUNCHES, runtime_name_kernel, detail
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

struct runtime_state *runtime_state_of(struct device_state *state, const struct call *call);
/* Whether the call's row has an operand for this value. */
bool call_has(const struct call *call, unsigned value);
/* VALUE_SIZE, times the row's unit and VALUE_HEIGHT. */
uint64_t runtime_bytes(const struct call *call);

/* memory.c. The device is VALUE_ORDINAL, or the thread's; streams.h places pooled memory. */
probe_effect runtime_allocate, runtime_register, runtime_release;
/* For a block that is known by a handle, in VALUE_ADDRESS, such as an array. */
void runtime_allocate_opaque(struct device_state *state, const struct call *call, uint64_t bytes);

/* streams.c. The pool in VALUE_HANDLE. With no VALUE_PLACE, it is on the device VALUE_ORDINAL. */
probe_effect runtime_create_pool;

/* devices.c, by VALUE_ORDINAL and VALUE_HANDLE. A reset with no ordinal is of the thread's, and
 * so is the device that is learnt with no context. */
probe_effect runtime_set_device, runtime_learn_device, runtime_reset_device;
probe_effect runtime_create_context, runtime_destroy_context;
probe_effect runtime_retain_primary, runtime_release_primary;
probe_effect runtime_set_context, runtime_push_context, runtime_pop_context;
/* A green context is a part of a primary one. That in VALUE_SOURCE is converted to VALUE_HANDLE. */
probe_effect runtime_convert_green_context, runtime_destroy_green_context;
/* For a context that owns no memory: it stands for VALUE_ORDINAL, or for the thread's device. */
probe_effect runtime_alias_device, runtime_learn_context;

struct placement {
    const char *device;
    uint64_t group; /* of the context */
};

/* Where the call's work or memory goes. */
struct placement runtime_place(struct device_state *state, const struct call *call);
/* The same, for a call that may name a context in VALUE_HANDLE. */
struct placement runtime_place_in_context(struct device_state *state, const struct call *call);

/*
 * virtual_memory.c. Physical memory (VALUE_HANDLE) lasts until it is released and unmapped. It is
 * on the host if the row has VALUE_PLACE and that is not 1, as in CUmemLocationType.
 */
probe_effect runtime_create_memory, runtime_retain_memory, runtime_release_memory;
probe_effect runtime_map_memory, runtime_unmap_memory;
/* device_state_mem_access(), for mapped physical memory and opaque blocks too. */
void runtime_mem_access(struct device_state *state, const struct call *call, uint64_t address,
                        uint64_t bytes, uint32_t flags);

/* launches.c. An alias gives VALUE_HANDLE the name of VALUE_SOURCE. */
probe_effect runtime_launch, runtime_name_kernel, runtime_alias_kernel, runtime_copy, runtime_fill;
/* A kernel whose parameters cannot be read; and a graph (VALUE_HANDLE) or copy that cannot. */
probe_effect runtime_launch_unread, runtime_launch_unopened;
/* A copy whose operands the caller has worked out. */
void runtime_copy_between(struct device_state *state, const struct call *call, uint64_t target,
                          uint64_t source, uint64_t bytes);
