/*
 * Where the bytes of a live process's address space come from: the process itself or its frozen
 * copy, and before either the pages that were saved while it was stopped.
 */
#pragma once

#include "snapshot/capture/frozen_copy.h"
#include "snapshot/model/address_space.h"

/* It reads the process, but none of the devices in `regions`, which it takes. */
struct address_space *live_memory_new(const struct tracee *tracee, GArray *regions);

/*
 * Adds to `spans` (struct address_span) the parts of a region that a snapshot may read. Returns
 * their size. It needs the space's `pages` and `own_spans`.
 */
uint64_t live_memory_find_touched(const struct address_space *space, const struct region *region,
                                  GArray *spans);
/* Keeps what `spans` hold now. `is_all` says that the snapshot can do without any other memory. */
void live_memory_save(struct address_space *space, const GArray *spans, bool is_all);
/* Takes `copy`, and reads that in place of the process. */
void live_memory_use_copy(struct address_space *space, struct frozen_copy *copy);
