/*
 * When to take interim snapshots. They tell what held memory that is gone by the last snapshot, as
 * the locals of a main() are, or that never gets one, as after Ctrl-C. They come at least
 * each time that a process's age doubles, so the latest has seen half of a steady leak.
 */
#pragma once

#include "collect/snapshots/snapshotter.h"

struct interim_schedule;

struct interim_schedule *interim_schedule_new(struct snapshotter *snapshotter);
void interim_schedule_free(struct interim_schedule *schedule);

/* Begins at most one snapshot. Call it several times a second. */
void interim_schedule_tick(struct interim_schedule *schedule, const GPtrArray *tracees);
