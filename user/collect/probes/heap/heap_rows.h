/* The shorthand for rows of the heap layer. Its numbers are those of arguments. */
#pragma once

#include "collect/probes/probe.h"

// clang-format off
#define HEAP(action, status, flags, ...) {action, LAYER_HEAP, status, flags, .operands = {__VA_ARGS__}}
// clang-format on
#define YIELDS(action, flags, ...) \
    HEAP(action, STATUS_NULL, flags, [VALUE_ADDRESS] = RETURNED, __VA_ARGS__)

#define ALLOCATE(size) YIELDS(ACTION_ALLOCATE, 0, [VALUE_SIZE] = ARG(size))
#define ALLOCATE_ARRAY(count, size) \
    YIELDS(ACTION_ALLOCATE, 0, [OPERAND_COUNT] = ARG(count), [VALUE_SIZE] = ARG(size))
#define ALLOCATE_INTO(pointer, size)      \
    HEAP(ACTION_ALLOCATE, STATUS_NONZERO, \
         0, [VALUE_ADDRESS] = OUT_POINTER(pointer), [VALUE_SIZE] = ARG(size))
#define RESIZE(old, size) \
    YIELDS(ACTION_RESIZE, 0, [VALUE_OLD_ADDRESS] = ARG(old), [VALUE_SIZE] = ARG(size))
#define RESIZE_ARRAY(old, count, size) \
    YIELDS(                            \
        ACTION_RESIZE,                 \
        0, [VALUE_OLD_ADDRESS] = ARG(old), [OPERAND_COUNT] = ARG(count), [VALUE_SIZE] = ARG(size))
#define RELEASE HEAP(ACTION_RELEASE, STATUS_UNSEEN, 0, [VALUE_OLD_ADDRESS] = ARG(1))
#define NEW YIELDS(ACTION_ALLOCATE, PROBE_THROWS, [VALUE_SIZE] = ARG(1))
