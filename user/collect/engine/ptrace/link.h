/* The recorder's code in a process, and the struct recorder_link before it. */
#pragma once

#include "collect/engine/ptrace/recorder_instance.h"

/* Fails, with the code EBUSY, if another memtrace is recording the process. */
bool link_check_free(const struct tracee *tracee, const GArray *areas, const struct doorbell *ours,
                     GError **error);
/*
 * Finds or loads the recorder, and links it to the recorder instance's channel. Any other recorder
 * in the process is unlinked, as its channel may be unmapped. All threads must be stopped.
 * `first` is as channel_open() has filled it in.
 */
bool link_recorder(const struct tracee *tracee, struct recorder_instance *instance,
                   struct injection *injection, const struct first_memory *first, GError **error);
/* What a new program needs for its fork marker, the recorder and its first hooks. */
uint64_t link_first_code_size(const struct tracee *tracee);
/* Again, after a change of control.is_attached. */
bool link_write(const struct tracee *tracee, const struct recorder_instance *instance);
/* From now on the control hooks do nothing. `memory_fd` may be a forked child's. */
void link_break(int memory_fd, const struct recorder_instance *instance);
