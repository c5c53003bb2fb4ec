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

/*
 * gdb has no rules for our code, so it takes one word of the stack after another for a return
 * address, until it meets 0 or one that it has a rule for. A marker is such an address, whose rule
 * leads gdb to the hook's caller. Nothing ever returns to it. arm64 has only the first, and
 * uses it as its recorder/marker.inc says.
 */
struct frame_markers {
    /*
     * While the real function runs, this lies just below the hook's saved bp, and its rule pops
     * that. It must not follow bp: LLVM's unwinder can be some words off in a signal handler, and
     * would then meet the marker with any value there.
     */
    uint64_t call;
    uint64_t wait; /* at sp while the recorder waits; its rule follows bp */
};

struct unwind_index {
    struct frame_markers markers;
    uint8_t count; /* one byte, as a longer write from outside need not be atomic */
    struct indexed_area areas[MAX_INDEXED_AREAS];
};

#if !__STDC_HOSTED__
extern const volatile struct unwind_index unwind_index __attribute__((visibility("hidden")));
#endif
