/* What the supervisor does for a thread that asks; see control.h. */
#pragma once

#include "collect/supervisor/tasks.h"

/* Answers all that wait in the space, which may be freed by it. */
void asks_serve(struct supervisor *supervisor, struct space *space);
/* As space_update(), but lets the process go if that fails. Returns whether the space remains. */
bool asks_update_space(struct supervisor *supervisor, struct space *space);
