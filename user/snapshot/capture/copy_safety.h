/* Whether a fork of a process would harm it or another, and which of its memory a fork freezes. */
#pragma once

#include "process/tracee.h"
#include "snapshot/model/address_space.h"

/*
 * The checks that need no stop. `*reserve` is how much memory must stay free while a copy lives.
 * Each error's message can follow "as".
 */
bool copy_check_process(const struct tracee *tracee, uint64_t *reserve, GError **error);

/*
 * For a stopped process. Adds to `uncopied` (struct address_span) the private regions that a fork
 * leaves out or clears.
 */
bool copy_check_regions(pid_t tid, const GArray *regions, GArray *uncopied, GError **error);
