/* Tells a thread where its slot is, in the way that this_thread() in the recorder expects. */
#pragma once

#include "machine/slot_table.h"
#include "thread/registers.h"

struct slot_owner {
    pid_t tid;       /* stopped */
    pid_t inner_tid; /* in its own PID namespace, if SLOT_NEEDS_INNER_TID */
    uint32_t index;  /* of the slot, among the process's */
    uint64_t address;
};

/* `table` is our view. False if the system does not allow it. */
bool slot_assign(struct slot_table *table, const struct slot_owner *owner);
/* When the thread has ended. */
void slot_withdraw(struct slot_table *table, uint32_t index);
/* The address of a stopped thread's slot, or 0. `table` is in the process, and may be 0. */
uint64_t slot_find(int memory_fd, uint64_t table, const struct thread_registers *registers);
/* For hooks in memtrace itself: exchanges `*address` with that of the calling thread's slot. */
bool slot_swap_own(struct slot_table *table, uint64_t *address);
