/* Finds out what a detached process has done without asking: by dying, or past libc. */
#pragma once

#include "collect/supervisor/tasks.h"

/* Ends the spaces whose processes have exited. */
void unannounced_take_exits(struct supervisor *supervisor);
/* Each of these two may free the space. */
void unannounced_take_missed(struct supervisor *supervisor, struct space *space);
void unannounced_check(struct supervisor *supervisor, struct space *space);
/* Takes on its unknown threads and children. `is_certain` says that there is one. */
void unannounced_find_tasks(struct supervisor *supervisor, struct space *space, bool is_certain);
