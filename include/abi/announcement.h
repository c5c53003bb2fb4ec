/*
 * How libmemtrace tells the collector something: it calls one of two empty functions, which are
 * probed. An installed library meets collectors of other versions: add values, never renumber.
 */
#pragma once

#include <stdint.h>

/* Longer texts are cut. */
#define MAX_ANNOUNCED_TEXT 4095

/* A range of this name is a step. */
#define STEP_RANGE_TEXT "step start"

enum announcement {
    ANNOUNCE_MARK = 1,
    ANNOUNCE_STEP,
    ANNOUNCE_PUSH, /* `id` is the domain, whose ranges nest within a thread */
    ANNOUNCE_POP,
    ANNOUNCE_START, /* `id` is the range's */
    ANNOUNCE_END,
    /* In these the text is a device. */
    ANNOUNCE_ALLOCATION, /* `id` is the address; `detail` a handle for it, or 0 */
    ANNOUNCE_RESERVE,    /* `size` replaces what the pool `id` had on the device */
    ANNOUNCE_HEAP,       /* `size` adds to the reserve; `id` is the heap, `detail` its domain */
    /* These have no text. */
    ANNOUNCE_RELEASE,
    ANNOUNCE_HANDLE_RELEASE,
    ANNOUNCE_HEAP_END,
    ANNOUNCE_OWNER, /* `id` is an address */
    ANNOUNCE_RESUME,
    ANNOUNCE_PAUSE,
    ANNOUNCE_SNAPSHOT, /* the text is its name */
    /* A Python call ends: function, newline and file; `id` is the line, `size` nanoseconds. */
    ANNOUNCE_CALL,
    ANNOUNCE_OPERATOR, /* the text is a device, a space and a name */
    ANNOUNCE_OPERATOR_END,
    ANNOUNCE_ACCESS,      /* `id` is an address; `detail` is 1 to read, 2 to write, 3 for both */
    ANNOUNCE_OWNER_SCOPE, /* the owner of what the thread allocates from now on; or no text */
    /* The text is a watch_kind, an operator and a name, with a space after the first two. */
    ANNOUNCE_WATCH, /* `id` is an address, `detail` a checksum */
    ANNOUNCE_GAP,   /* the text says what could not be announced */
    /* Writes to `size` bytes at `id` are to be recorded, under the text; and no longer. */
    ANNOUNCE_HOST_WATCH,
    ANNOUNCE_HOST_UNWATCH,
    /* These are the CUDA tool's. `id` is a file of device_spool.h. */
    ANNOUNCE_DEVICE_TOOL, /* it has been loaded */
    ANNOUNCE_DEVICE_CODE, /* the file is the cubin of the module `detail` */
    ANNOUNCE_DEVICE_ACCESSES,
    ANNOUNCE_DEVICE_GAP, /* the text says why accesses are missing */
    /* In these two, `detail` is a tensor_role, and the text ends in a space and a module's path. */
    ANNOUNCE_TENSOR_SCOPE, /* the thread allocates for the operator in the text; or no text */
    ANNOUNCE_TENSOR,       /* `size` bytes at `id` are a tensor of the type in the text */
};

/* Each interface has its own ranges, domains and ids. */
enum announcer {
    BY_MEMTRACE,
    BY_NVTX,
    BY_MSTX,
    BY_ROCTX,
};

/* Stands for a text that was given but is not known. No memory is at this address. */
#define UNKNOWN_TEXT ((const char *)1)

typedef void announcement_hook(enum announcement what, enum announcer by, const char *text,
                               uint64_t id, uint64_t size, uint64_t detail);

announcement_hook memtrace_announce, memtrace_announce_stackless;
