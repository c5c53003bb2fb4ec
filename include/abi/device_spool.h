/*
 * How the CUDA tool hands accesses to the collector. They are too many for the engines' rings, so
 * each message is a file in the *spool*, a folder beside the tool. An announcement gives the file
 * its place among the events, and the collector removes what it has read.
 */
#pragma once

#include <inttypes.h>

#define SPOOL_FOLDER "cuda"
/* Holds the most accesses that a launch may store. It is locked while the collector wants more. */
#define SPOOL_LIMIT_FILE "limit"
/* From the announcement's `id`. */
#define SPOOL_FILE_FORMAT "%016" PRIx64

#define MAX_LAUNCH_ACCESSES 4000000
#define MAX_KERNEL_NAME_BYTES 65536

#define DEVICE_READ 1
#define DEVICE_WRITE 2

enum device_space {
    DEVICE_GLOBAL,
    DEVICE_SHARED,
    DEVICE_LOCAL,
};

struct device_access {
    uint64_t address, pc;
    uint32_t block_x;
    uint16_t block_y, block_z;
    uint16_t thread_x, thread_y;
    uint8_t thread_z;
    uint8_t bytes, direction;
    uint8_t space; /* enum device_space */
};

/* On the device. The accesses follow it. */
struct device_buffer {
    unsigned long long made, capacity;
};

/* The file of ANNOUNCE_DEVICE_ACCESSES: this, the kernel's mangled name, and the accesses. */
struct spooled_launch {
    uint64_t module;
    uint64_t code_start, code_size; /* of the kernel */
    uint64_t made, stored;
    uint32_t device, name_bytes;
};
