/* Streams, their pools and their capture into graphs, as CUDA and HIP have them. */
#pragma once

#include "collect/probes/runtimes/runtime.h"

enum stream_value {
    VALUE_STREAM = VALUE_NAME,
    VALUE_TYPE = VALUE_SOURCE, /* a CUmemAllocationType or a CUgraphNodeType */
    VALUE_EVENT_FLAGS = VALUE_SIZE,
};

// clang-format off
/* These use the including file's PLAIN and POOLED. Their arguments number the call's; 0 is none. */
/* As an aside, a first call of HIP would hide how HSA finds its agents. */
#define CREATE_STREAM(context) .row = {ACTION_DESCRIBE, LAYER_DEVICE, STATUS_NONZERO, PROBE_STACKLESS, \
    .operands = {[VALUE_STREAM] = OUT_POINTER(1), [VALUE_HANDLE] = ARG(context)}}, 0, streams_create, &PLAIN
#define ON_STREAM(effect) ENTERED_CALL(effect, &PLAIN, TRAIT_PER_THREAD, [VALUE_STREAM] = ARG(1))
#define BEGIN_CAPTURE ASIDE_CALL(streams_begin_capture, &PLAIN, TRAIT_PER_THREAD, [VALUE_STREAM] = ARG(1))
#define ON_EVENT(effect, event, stream, flags) ENTERED_CALL(effect, &PLAIN, TRAIT_PER_THREAD, \
    [VALUE_HANDLE] = ARG(event), [VALUE_STREAM] = ARG(stream), [VALUE_EVENT_FLAGS] = ARG(flags))
#define ALLOCATE_IN_STREAM(pool, stream) DEVICE_CALL(runtime_allocate, &POOLED, TRAIT_PER_THREAD, \
    [VALUE_ADDRESS] = OUT_POINTER(1), [VALUE_SIZE] = ARG(2), [VALUE_HANDLE] = ARG(pool), \
    [VALUE_STREAM] = ARG(stream))
#define CREATE_POOL ASIDE_CALL(runtime_create_pool, &PLAIN, 0, [VALUE_HANDLE] = OUT_POINTER(1), \
    [VALUE_TYPE] = FIELD32(2, 0), [VALUE_PLACE] = FIELD32(2, 8), [VALUE_ORDINAL] = FIELD32(2, 12))
#define POOL_OF_LOCATION ASIDE_CALL(runtime_create_pool, &PLAIN, 0, [VALUE_HANDLE] = OUT_POINTER(1), \
    [VALUE_PLACE] = FIELD32(2, 0), [VALUE_ORDINAL] = FIELD32(2, 4), [VALUE_TYPE] = ARG(3))
#define ADD_NODE(parameters) ASIDE_CALL(streams_add_node, &PLAIN, 0, [VALUE_TYPE] = FIELD32(parameters, 0))
// clang-format on

/* A stream is of the context in VALUE_HANDLE, or else of the thread's. */
probe_effect streams_create, streams_destroy;
/* From the pool in VALUE_HANDLE, or else from that of the stream's device. */
probe_effect streams_allocate;
/* With no VALUE_TYPE, the node is one that allocates. */
probe_effect streams_add_node;
probe_effect streams_begin_capture, streams_end_capture;
/* A stream joins a capture by waiting for an event (VALUE_HANDLE) that was recorded in it. */
probe_effect streams_record_event, streams_await_event;
