/* Keeps a thread at an event for `memtrace debug`. */
#pragma once

#include "abi/recorder_memory.h"

/* For the event just sent: waits for the debugger if it may want to stop there. */
void halt_if_wanted(struct recorder_thread *thread, const struct event *event,
                    uint32_t python_words);
