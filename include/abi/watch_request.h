/*
 * How the recorder has the collector begin and end watches on host memory. A thread fills in its
 * request and waits as it does for the loader. Freestanding.
 */
#pragma once

#include <stdint.h>

#define WATCHED_CELLS 4096
#define CLEARED_BITS 16
#define CLEARED_PROBES 8

enum watch_request_kind {
    REQUEST_NONE,
    REQUEST_ALLOCATED, /* with a frame that is not cleared */
    REQUEST_RELEASING, /* of a block that may be watched */
    REQUEST_WATCH,
    REQUEST_UNWATCH,
};

struct watch_request {
    uint32_t kind;
    uint32_t frame_count;
    uint64_t address, size;
    uint64_t name; /* where the text is */
};

/* What spares a thread most requests. The collector writes it. */
struct watch_interest {
    uint32_t blocks[WATCHED_CELLS]; /* counts the watched blocks, by watched_cell() */
    /* Return addresses that lie in no function of --watch alloc=, by cleared_slot(). */
    uint64_t cleared[1 << CLEARED_BITS];
};

static inline uint32_t watched_cell(uint64_t address)
{
    return (address >> 4 ^ address >> 16) % WATCHED_CELLS;
}

static inline uint32_t cleared_slot(uint64_t ip, uint32_t probe)
{
    return ((ip * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CLEARED_BITS)) + probe) %
           (1 << CLEARED_BITS);
}
