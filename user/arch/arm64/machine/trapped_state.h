/* arm64 has no trapper, so no thread ever sends this. Freestanding. */
#pragma once

#include <stdint.h>

#define HAS_TRAPPER 0

struct trapped_state {
    uint64_t ip, fault_address, is_write;
    uint8_t vectors[32][16];
};
