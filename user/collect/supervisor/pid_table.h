/* Hash tables by PID whose users do not learn when a process ends. */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* Now and then it also removes the processes that are gone. */
void pid_table_insert(GHashTable *table, pid_t pid, void *value);
