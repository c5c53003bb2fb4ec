/* A row of the probe table, and the shorthand in which the built-in rows are written. */
#pragma once

#include <stddef.h>

#include "abi/probe_row.h"

enum probe_trait {
    /* In libstdc++ and libc++ it hands its size to malloc unchanged, unless that is 0. */
    TRAIT_FORWARDS = 1,
    /* Exported under each allocator's own prefix too. */
    TRAIT_PREFIXED = 2,
    TRAIT_FROM_USER = 4,
    /* Exported with CUDA's and HIP's suffixes for the per-thread stream too. */
    TRAIT_PER_THREAD = 8,
    /* Needed only when launches or accesses are recorded. */
    TRAIT_FOR_LAUNCHES = 16,
    TRAIT_FOR_ACCESSES = 32,
    /* Tells only what a launched program's earlier calls have told. */
    TRAIT_AFTER_ATTACH = 64,
    /* It is declared to let no exception out, though PROBE_THROWS allows for one that does. */
    TRAIT_NOTHROW = 128,
    /* Needed only if an earlier row is of an allocator that throws. */
    TRAIT_FOR_THROWS = 256,
    /* Needed only by --trace access. */
    TRAIT_FOR_TRAPS = 512,
    /* mimalloc's: the block comes from VALUE_ARENA, or else from the thread's default arena. */
    TRAIT_IN_ARENA = 1024,
    /* An ACTION_DESCRIBE row whose `detail` points at an enum arena_change (ledgers/arenas.h). */
    TRAIT_CHANGES_ARENA = 2048,
    /* It releases the old block even if it fails, as reallocf does. */
    TRAIT_ALWAYS_RELEASES = 4096,
    /* A sanitizer's, in whose runtime it takes the place of all other rows of the heap. */
    TRAIT_SANITIZER = 8192,
};

/* The symbol of the row for every function that runs a work-group of a kernel on PoCL. */
#define KERNEL_PREFIX "_pocl_kernel_"
#define KERNEL_SUFFIX "_workgroup"
#define ANY_KERNEL KERNEL_PREFIX "*" KERNEL_SUFFIX

struct device_state;
struct call;

/* Enters a call in its image's device state (ledgers/device_state.h). It is given failed calls too.
 */
typedef void probe_effect(struct device_state *state, const struct call *call);

struct probe {
    const char *library; /* how the file's name or soname begins; NULL for any file */
    const char *symbol;  /* NULL in a row that is selected */
    struct probe_row row;
    unsigned traits; /* enum probe_trait */
    /* For ACTION_DESCRIBE. */
    probe_effect *effect;
    const void *detail; /* whatever the effect needs to know of this row */
};

struct probe_list {
    const struct probe *probes;
    size_t count;
    unsigned layers; /* a mask: the list is needed if any of them is recorded */
};

// clang-format off
#define PROBE_LIST(array, layers) {array, sizeof(array) / sizeof *(array), layers}

#define ARG(number) {.source = (number)}
#define RETURNED {.source = SOURCE_RETURN}
#define OUT_POINTER(number) {.source = (number), .width = 8}
/* The 4 or 8 bytes at that offset from a pointer argument. */
#define FIELD32(number, at) {.source = (number), .width = 4, .offset = (at)}
#define FIELD64(number, at) {.source = (number), .width = 8, .offset = (at)}
#define EARLY64(number, at) {.source = (number), .width = 8, .form = FORM_EARLY, .offset = (at)}
/*
 * A word of a large struct that is passed by value: the struct is argument `number`, and `before`
 * words of such structs precede it. No plain argument may be on the stack before it.
 */
#define STRUCT_WORD(number, before, word) { \
    .source = LARGE_STRUCTS_BY_REFERENCE ? (number) : REGISTER_ARGUMENTS + 1 + (before) + (word), \
    .width = LARGE_STRUCTS_BY_REFERENCE * 8, .form = LARGE_STRUCTS_BY_REFERENCE * FORM_EARLY, \
    .offset = LARGE_STRUCTS_BY_REFERENCE * 8 * (word)}
/* Argument `number` of a function that takes one large struct before it, or that returns one. */
#define ARG_AFTER_STRUCT(number) ARG((number) - !LARGE_STRUCTS_BY_REFERENCE)
#define ARG_AFTER_RESULT(number) ARG((number) + !RESULT_ADDRESS_REGISTERS)
#define DEVICE_OF(number) {.source = (number), .form = FORM_DEVICE}
#define OWN_DESCRIPTOR(number) {.source = (number), .form = FORM_OWN}

#define TEXT_AT(value) {COPY_TEXT, value, 0}
#define BYTES_AT(value, size) {COPY_BYTES, value, size}
#define POINTED_AT(value) {COPY_POINTED, value, 0}
// clang-format on

/* Every list of rows, in the order of rank. Each is defined as NAME_PROBES, in a file of its own.
 * Those from NVIDIA to DEVMM are selected by the last row of IOCTL, and must follow it.
 */
#define PROBE_LISTS(X) \
    X(HEAP)            \
    X(MIMALLOC)        \
    X(PYTHON_HEAP)     \
    X(MAPPING)         \
    X(EXIT)            \
    X(CONTROL)         \
    X(SHUTDOWN)        \
    X(CUDA)            \
    X(HIP)             \
    X(HSA)             \
    X(ASCEND)          \
    X(ASCEND_NUMBER)   \
    X(OPENCL)          \
    X(LEVEL_ZERO)      \
    X(IOCTL)           \
    X(NVIDIA)          \
    X(UVM)             \
    X(DRM)             \
    X(KFD)             \
    X(DMA_HEAP)        \
    X(DEVMM)           \
    X(SVM_MESSAGE)     \
    X(PYTORCH)         \
    X(MARK)            \
    X(EXCEPTION)

#define DECLARE_PROBE_LIST(name) extern const struct probe_list name##_PROBES;
PROBE_LISTS(DECLARE_PROBE_LIST)
