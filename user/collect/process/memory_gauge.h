/* Reads how much of a process is resident, without slowing it. */
#pragma once

#include <sys/types.h>

#include "session/record.h"

/* Starts zeroed. */
struct memory_gauge {
    struct process_memory_record last;
    uint64_t next_page_walk;
};

/* Updates `last`; `thorough` walks the page tables whatever that costs. False if `tid` is gone. */
bool memory_gauge_read(struct memory_gauge *gauge, pid_t tid, bool thorough);
