/* Takes a stack walk past the frames that the recorder and its hooks add to a thread. */
#pragma once

#include "capture_state.h"
#include "debug/objects.h"

struct recorder_frames {
    const struct objects *objects;
    struct elf_file *recorder;
    uint64_t base;
    /* The thread's open calls. */
    uint32_t count;
    uint64_t wrapper_sp[MAX_OPEN_CALLS];
    struct frame_registers callers[MAX_OPEN_CALLS];
};

/* With its symbols and unwind rules, and linked at address 0; or NULL. */
struct elf_file *recorder_file_open(void);

void recorder_frames_init(struct recorder_frames *frames, const struct objects *objects,
                          uint64_t gs_base);
void recorder_frames_clear(struct recorder_frames *frames);

/* If `frame` is one of memtrace's, moves it outward, sets `*end` and returns true. */
bool recorder_frames_skip(const struct recorder_frames *frames, struct frame_registers *frame,
                          enum walk_end *end);

/* A stack_reader, whose context is the struct objects. */
bool read_stack_word(void *objects, uint64_t address, uint64_t *value);
