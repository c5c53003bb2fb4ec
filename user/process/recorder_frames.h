/* Takes a stack walk past the frames that the recorder and its hooks add to a thread. */
#pragma once

#include "abi/capture_state.h"
#include "process/tracee.h"
#include "thread/registers.h"

struct recorder_frames {
    const struct tracee *tracee;
    uint64_t slot; /* the address of its struct recorder_thread, or 0 */
    /* The thread's open calls. */
    uint32_t count;
    uint64_t wrapper_sp[MAX_OPEN_CALLS];
    struct frame_registers callers[MAX_OPEN_CALLS];
};

/* Where this version's recorder lies, or 0. */
uint64_t recorder_find(const struct tracee *tracee);

void recorder_frames_init(struct recorder_frames *frames, const struct tracee *tracee,
                          const struct thread_registers *registers);

/* If `frame` is one of memtrace's, moves it outward, sets `*end` and returns true. */
bool recorder_frames_skip(const struct recorder_frames *frames, struct frame_registers *frame,
                          enum walk_end *end);

/* A stack_reader, whose context is the struct tracee. */
bool read_stack_word(void *tracee, uint64_t address, uint64_t *value);
