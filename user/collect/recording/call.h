/* An event with its row and its stack looked up, as the ledgers take it. */
#pragma once

#include "event.h"

struct call {
    const struct probe_row *row;
    uint32_t thread, stack;
    unsigned flags; /* enum event_flag */
    uint64_t values[VALUE_COUNT];
};
