/* What the supervisor does at the ptrace stops and the deaths that wait() tells of. */
#pragma once

#include "collect/supervisor/tasks.h"

/* Serves that thread, or for 0 any. Returns false if there was nothing to tell. */
bool stops_serve_one(struct supervisor *supervisor, pid_t tid, int wait_flags);
/* Has another live thread stand for the process, as its anchor is exiting. False if there is none.
 */
bool stops_replace_anchor(struct supervisor *supervisor, struct space *space);
