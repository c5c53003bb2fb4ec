/* A shadow stack would fault on the return addresses that hooks push. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whether glibc is going to turn it on, on this machine, for a program with this environment. */
bool shadow_stack_is_asked_for(char **environment);
/* For a stopped thread or the calling one, with the text of its /proc/PID/status or NULL. */
bool shadow_stack_is_on(pid_t tid, const char *status);
