/*
 * When to take interim snapshots. They tell what held memory that is gone by the last snapshot, as
 * the locals of a main() are, or that never gets one, as after Ctrl-C. They come at least
 * each time that a process's age doubles, so the latest has seen half of a steady leak. They
 * also come as a process nears its cgroup's limit, since an OOM kill leaves no time for one.
 * They neither stop nor copy the process, so they add nothing to its own memory.
 */
#pragma once

#include "collect/snapshots/snapshotter.h"

struct interim_schedule;

/* Without `goes_by_age`, only a limit makes one due. */
struct interim_schedule *interim_schedule_new(struct snapshotter *snapshotter, bool goes_by_age);
void interim_schedule_free(struct interim_schedule *schedule);

/* Begins at most one snapshot. Call it several times a second. */
void interim_schedule_tick(struct interim_schedule *schedule, const GPtrArray *tracees);
