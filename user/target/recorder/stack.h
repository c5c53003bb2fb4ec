/* Walks the calling thread's stack, only as far as it differs from its last. */
#pragma once

#include "abi/recorder_memory.h"

/* Fills in the frames of `header`, and the way the walk ended. */
void stack_take(struct recorder_thread *thread, const struct frame_registers *caller,
                uint32_t depth, struct event_header *header, uint64_t *frames);
