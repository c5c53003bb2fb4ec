/* When the supervisor has a snapshot taken, and how it keeps a process stopped for one. */
#pragma once

#include "collect/supervisor/tasks.h"

/*
 * Unless snapshots are off, or the space has had its last. `thread` has caused it, or is 0.
 * Afterwards the space's threads may be stopped, and it may be `is_examined`.
 */
void snapshots_take(struct supervisor *supervisor, struct space *space,
                    enum snapshot_trigger trigger, pid_t thread);
/*
 * The exit handlers of a C++ program destroy its global containers, and with them the paths to what
 * they held. So the check, at each tick, has such a program ask before it runs them.
 */
void snapshots_check(struct supervisor *supervisor, struct space *space);
void snapshots_take_before_cleanup(struct supervisor *supervisor, struct space *space);
/* For a thread that waits in abort(). */
void snapshots_take_at_abort(struct supervisor *supervisor, struct space *space, pid_t thread);
/* For an attached thread at its exit stop, before that is served. */
void snapshots_take_at_exit_stop(struct supervisor *supervisor, struct task *task);
/* Whether no thread of the space may be served now. `space` may be NULL. */
bool space_is_examined(struct supervisor *supervisor, struct space *space);
