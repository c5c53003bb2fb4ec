/* The calling thread's slot; see machine/slot_table.h. */
#pragma once

#include "abi/recorder_memory.h"
#include "machine/cpu.h"
#include "recorder/link.h"

typedef volatile struct recorder_thread *slot_pointer;

/* With no slot, it gives memory that can be read and has no recorder's id. */
slot_pointer slot_search(struct recorder_process *process);

static inline __attribute__((always_inline)) slot_pointer this_thread(void)
{
    struct recorder_process *process = control_link()->fork_marker ? control_link()->process : 0;
    if (process) {
        uint64_t key = slot_key(cpu_thread_pointer());
        const volatile struct slot_table *table = &process->slots;
        const volatile struct slot_entry *entry =
            &table->entries[table->cache[slot_cache_index(key)]];
        /* No barrier, as an entry is filled while its thread is stopped. */
        if (__builtin_expect(entry->key == key, 1))
            return (slot_pointer)entry->slot;
    }
    return slot_search(process);
}
