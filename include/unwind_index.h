/*
 * How the program's own unwinder, and gdb, get past memtrace's code. Freestanding.
 *
 * The index follows the recorder's image, in private memory. It only grows, so it can be read at
 * any moment, also after memtrace has died.
 */
#pragma once

#include <stdint.h>

#define MAX_INDEXED_AREAS UINT8_MAX

/* Code from `start` to `eh_frame`, and its unwind rules from there to `end`. */
struct indexed_area {
    uint64_t start, eh_frame, end;
};

struct unwind_index {
    /*
     * gdb has no rules for our code, so it takes the word at rsp for the return address. While a
     * hook calls the real function or waits, this address lies there. The rule for it is that of
     * a plain frame pointer, which leads gdb to the hook's caller. Nothing ever returns to it.
     */
    uint64_t frame_marker;
    uint8_t count; /* one byte, as a longer write from outside need not be atomic */
    struct indexed_area areas[MAX_INDEXED_AREAS];
};

#if !__STDC_HOSTED__
extern const volatile struct unwind_index unwind_index __attribute__((visibility("hidden")));
#endif
