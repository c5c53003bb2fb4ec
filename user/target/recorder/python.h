/* The Python frames of the calling thread. For a process whose `python` is set. */
#pragma once

#include "abi/recorder_memory.h"

/* Leaves them in the thread's `python`, and returns how many words they are. May send events. */
uint32_t python_stack_take(struct recorder_thread *thread, uint64_t time);
#define ANY_PAGES UINT64_MAX
/* Before a call that may take those pages away. */
void python_before_unmapping(struct recorder_thread *thread, bool by_loader, uint64_t address,
                             uint64_t size);
