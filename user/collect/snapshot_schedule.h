/*
 * The snapshots that no event in a process brings about: interim ones, those of --snapshot-every,
 * and those that `memtrace snapshot -p` asks this collector for.
 */
#pragma once

#include "collect/supervisor/supervisor.h"

struct snapshot_schedule;

/* Without `supervisor`, no process is stopped. Without `session`, its folder, nobody can ask. */
struct snapshot_schedule *snapshot_schedule_new(const struct engine_context *context,
                                                struct tracer *tracer,
                                                struct supervisor *supervisor, const char *session);
/* Whoever still waits for a turn is left to take the snapshot alone. */
void snapshot_schedule_free(struct snapshot_schedule *schedule);

/* Readable when somebody asks. */
int snapshot_schedule_fd(const struct snapshot_schedule *schedule);
/* Follows the processes that come and go. Call it several times a second. */
void snapshot_schedule_tick(struct snapshot_schedule *schedule);
/* Begins at most one snapshot, so that its process is let go at once. Returns whether it has. */
bool snapshot_schedule_serve(struct snapshot_schedule *schedule);
