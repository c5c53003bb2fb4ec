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
/* Whether a process that memtrace has traced can be attached to again, as it is now. */
bool rights_allow_return(bool is_descendant);
/* The same once it has made itself undumpable, or else changed its user or group. */
bool rights_survive_change(pid_t pid, bool is_made_undumpable);
/* Keeps orphans among memtrace's descendants, where Yama allows it to trace no others. */
void rights_adopt_orphans(void);
/* For a process stopped after exec: whether being traced has cost it its file's privileges. */
bool rights_were_withheld(pid_t pid);
