/* The stack of a thread in a ptrace stop, walked from outside. It has no frame of memtrace's. */
#pragma once

#include "abi/event.h"
#include "debug/objects.h"

struct thread_frame {
    struct source_location python; /* zeroed for a native frame */
    uint64_t ip;                   /* of a native frame; it may carry FRAME_IS_EXACT */
};

/* struct thread_frame, innermost first; or NULL. `objects` must have scanned the process. */
GArray *thread_stack_take(const struct objects *objects, pid_t tid, enum walk_end *end,
                          GError **error);
/* How many frames of memtrace's lie inside the first of those. */
unsigned thread_stack_count_own(const struct objects *objects, pid_t tid);
