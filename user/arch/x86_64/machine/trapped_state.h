/* What the trapper sends for the collector to decode an access. Freestanding. */
#pragma once

#include <stdint.h>

#define HAS_TRAPPER 1

/* A thread at an instruction that has faulted. `vectors` is sent only if it may matter. */
struct trapped_state {
    uint64_t registers[16]; /* as instructions number them */
    uint64_t ip, fault_address, is_write;
    uint64_t repeats; /* of a string instruction: those that this fault stands for */
    uint8_t code[16];
    uint64_t masks[8];
    uint8_t vectors[32][64];
};
