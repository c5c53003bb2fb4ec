/* Finds where the live frames of a stopped thread begin, by unwinding its stack. */
#pragma once

#include "abi/control.h"
#include "snapshot/model/address_space.h"
#include "thread/saved_registers.h"

struct unwound_frame {
    uint64_t ip, sp;
    bool is_exact; /* `ip` is no return address */
    uint64_t saved[CALLEE_SAVED_REGISTERS];
    uint64_t link; /* the link register, if `is_exact` and there is one; else 0 */
};

struct unwound_frame frames_innermost(const struct stopped_thread *thread);
/* Moves to the caller's frame. A damaged stack may have no end. */
bool frames_unwind(struct address_space *space, struct unwound_frame *frame);
/* By its DWARF number. False for one that calls do not preserve. */
bool frames_register(const struct unwound_frame *frame, uint64_t number, uint64_t *value);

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
