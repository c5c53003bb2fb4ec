/*
 * After which of its events a thread waits for the debugger. Freestanding. They need only rule out
 * most events, as the debugger judges the rest by their records.
 */
#pragma once

#include <stdint.h>

#define HALT_RELEASES 8
#define NO_HALT_SIZE UINT64_MAX

struct halt_conditions {
    uint32_t beyond_heap; /* any event of another layer, or of none */
    /* The rest concern the heap. */
    uint32_t any_failure, any_release;
    uint64_t releases[HALT_RELEASES]; /* blocks; or 0 */
    uint64_t min_size;
    uint64_t min_size_by_stack; /* unless the debugger has passed the stack */
};
