/* How much more memory memtrace may take before it, or the program beside it, is killed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct memory_budget {
    uint64_t used, room; /* by memtrace itself, and on top of that */
    const char *limit;   /* what sets the room, for a message */
    bool is_cgroups;
    /* As `room`, but without the cgroups that are being filled by others, such as the program. */
    uint64_t room_to_record;
    uint64_t data; /* what memtrace has towards RLIMIT_DATA */
};

/* Under the tightest of the machine's memory, the resource limits and memtrace's own cgroups. */
struct memory_budget memory_budget_read(void);
/* How much more another process can take, by its cgroups and the machine's available memory. */
uint64_t memory_room_of(pid_t pid);
