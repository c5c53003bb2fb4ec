/* Takes on processes that are already running. */
#pragma once

#include "collect/supervisor/tasks.h"

/* With its descendants. `parent` is an image; if it is not 0, a failure is a gap and no error. */
bool attach_process(struct supervisor *supervisor, pid_t pid, uint32_t parent, GError **error);
/* Detaches from the space's threads whose time of grace is over. */
void attach_end_grace(struct space *space);
