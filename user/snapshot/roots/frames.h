/* Finds where the live frames of a stopped thread begin, by unwinding its stack. */
#pragma once

#include "abi/control.h"
#include "snapshot/model/address_space.h"

#define CALLEE_SAVED_REGISTERS 6

struct live_frames {
    uint64_t start; /* no live frame lies lower in the stack */
    /* The frames of exit() were left out, and the registers are those of its caller. */
    bool has_exited;
    uint64_t registers[CALLEE_SAVED_REGISTERS];
};

/*
 * `stack` is the thread's own, and its first frame lies above `outermost`. A coroutine's or a
 * signal's stack may lie within a frame, so all is live unless the frames lead to that first one.
 */
struct live_frames frames_find_live(struct address_space *space,
                                    const struct stopped_thread *thread, struct address_span stack,
                                    uint64_t outermost);
