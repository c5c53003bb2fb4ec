/* Who may use ptrace on what: a refusal's cause, and the way out. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Sets `error` for a refusal, with errno `code`, to trace `pid`. Returns false. */
bool rights_explain(pid_t pid, int code, GError **error);
/* Tries to trace a child. */
bool rights_check_launch(GError **error);
