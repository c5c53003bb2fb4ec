/* Records what was run, where and how: the head of a session. */
#pragma once

#include "collect/engine/engine.h"

/* `pid` is the launched or attached process. */
void session_info_record(const struct engine_context *context, const struct engine *engine,
                         pid_t pid);
/* Those of a running process, without its name. */
char *session_info_arguments(pid_t tid);
