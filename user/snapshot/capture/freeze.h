/* Keeps the memory of a stopped process as it is, so that the process can go on. */
#pragma once

#include "process/tracee.h"
#include "snapshot/model/address_space.h"

struct freeze_plan {
    uint64_t max_saved; /* what memtrace can keep in its own memory */
    uint64_t reserve;   /* see frozen_copy_new() */
    GError *obstacle;   /* to a copy; or NULL. The caller frees it. */
};

/* What can be found out before the process is stopped. */
struct freeze_plan freeze_plan_for(const struct tracee *tracee);

/*
 * Saves the pages of a small process, and makes a frozen copy of a large one. `space` is one of
 * live_memory_new(), and `threads` (pid_t) are held. The error's message can follow "as".
 */
bool freeze_memory(struct address_space *space, const struct tracee *tracee, const GArray *threads,
                   const struct freeze_plan *plan, GError **error);
