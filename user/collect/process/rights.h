/* Who may use ptrace on what: a refusal's cause, and the way out. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Sets `error` for a refusal, with errno `code`, to trace `pid`. Returns false. */
bool rights_explain(pid_t pid, int code, GError **error);
/* Tries to trace a child. */
bool rights_check_launch(GError **error);
/* Whether this user may trace their own processes that are not memtrace's children. */
bool rights_check_attach(GError **error);
/* For a process stopped after exec: whether being traced has cost it its file's privileges. */
bool rights_were_withheld(pid_t pid);
