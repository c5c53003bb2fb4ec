/*
 * A fork of a stopped process, which runs none of the program's code and keeps its memory as it
 * was.
 *
 * The process makes a helper that sends no signal at its exit, and reaps it at once. The helper
 * drops all descriptors and makes the copy, which init or a subreaper adopts. The copy has every
 * signal blocked and waits on a pipe from memtrace, so it exits with status 0 when memtrace closes
 * that or dies. It stays traced, so the supervisor does not take it for a child of the program's.
 */
#pragma once

#include "process/tracee.h"

struct frozen_copy;

/*
 * On the controlling thread, with all `threads` (pid_t) held. The error's message can follow "as".
 * The copy is killed if the memory that is left to the process falls below `reserve` bytes.
 */
struct frozen_copy *frozen_copy_new(const struct tracee *tracee, const GArray *threads,
                                    uint64_t reserve, GError **error);
/* On any thread. It returns when the copy is gone. */
void frozen_copy_free(struct frozen_copy *copy);
DEFINE_OWNED(frozen_copy, frozen_copy_free)

/* Of its /proc/PID/mem. */
int frozen_copy_memory_fd(const struct frozen_copy *copy);
/* Whether it was killed for want of memory. */
bool frozen_copy_was_dropped(const struct frozen_copy *copy);
