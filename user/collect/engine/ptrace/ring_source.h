/* The events in one thread's ring, as a source. */
#pragma once

#include "collect/engine/ptrace/channel.h"

/* The source frees the slot once that is closed and drained. */
struct event_source *ring_source_new(struct thread_slot *slot);
