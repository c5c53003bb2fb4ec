/*
 * The one thread that listens for all recorders. It also owns the robust futexes from which they
 * learn, with no system call, that memtrace has stopped or died.
 *
 * A pthread mutex in their place would put the collector's pointers where the process can write.
 */
#pragma once

#include <linux/futex.h>

#include "abi/recorder_memory.h"
#include "collect/pipeline/recording.h"

/* Lies DOORBELL_ENTRY_OFFSET bytes before our view of a process, where that cannot write. */
struct doorbell_entry {
    struct robust_list robust;
    GList link;
    uint32_t heard;
    bool needs_heartbeat; /* it has no ring, whose reader would give it one */
};

#define DOORBELL_ENTRY_OFFSET PAGE_BYTES

struct doorbell;

struct doorbell *doorbell_start(struct recording *recording, GError **error);
void doorbell_stop(struct doorbell *doorbell);
/* What it puts in each `owner`. */
uint32_t doorbell_owner(const struct doorbell *doorbell);

/* From the first call to the second, `process` shows the collector as alive. */
void doorbell_add(struct doorbell *doorbell, struct recorder_process *process, bool has_rings);
void doorbell_remove(struct doorbell *doorbell, struct recorder_process *process);

/* Wakes every thread, in any process, that waits on `word`. */
void futex_wake(uint32_t *word);
