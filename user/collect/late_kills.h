/*
 * A launched program runs on when recording stops, as it does to leave a full cgroup more room.
 * If the OOM killer ends one of its processes after that, this adds the fact to the closed session.
 */
#pragma once

#include "session/writer.h"

struct late_kills;

/* For the processes (struct tracee) that are about to be left. */
struct late_kills *late_kills_new(const GPtrArray *tracees);
void late_kills_free(struct late_kills *kills);
DEFINE_OWNED(late_kills, late_kills_free)

/*
 * Call it several times a second once the session has ended. `reaped` is the program's PID, once it
 * has that `status`, as a shell gives it; or 0.
 */
void late_kills_tick(struct late_kills *kills, struct session_writer *writer, pid_t reaped,
                     int status);
