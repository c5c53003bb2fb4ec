/* What capture.h keeps for each thread. Freestanding. */
#pragma once

#include "abi/event.h"
#include "machine/frame.h"

#define CAPTURE_INLINE static inline __attribute__((always_inline))
/* Around the check of an index: BPF refuses a use that the compiler has moved before it. */
#define PIN(index) __asm__ volatile("" : "+r"(index))

#define MAX_OPEN_CALLS (LAYER_NONE + 1)

struct open_call {
    struct frame_registers caller;
    uint64_t entry_time;
    uint64_t values[VALUE_COUNT];
    uint16_t row;
    uint8_t flags; /* enum event_flag */
    uint8_t layer;
    uint8_t has_thrown;     /* an exception has been raised inside it */
    uint64_t inner_mapping; /* what the last mapping call inside it yielded, if that was opened */
};

/* A call nested in another of its layer is part of that one, unless a signal handler makes it. */
struct capture_thread {
    int64_t bytes_to_sample;  /* 0 before the first block */
    uint64_t sample_interval; /* that `bytes_to_sample` was drawn for */
    uint32_t open_count;
    uint32_t open_layers;
    struct open_call open[MAX_OPEN_CALLS];
    struct open_call passing; /* scratch, for a call that is not opened */
};
