/* A shadow stack (x86 CET) would fault on the return addresses that hooks push. */
#pragma once

#include <stdbool.h>

/* Whether glibc is going to turn it on, on this machine, for a program with this environment. */
bool shadow_stack_is_asked_for(char **environment);
/* From the text of a thread's /proc/PID/status, or NULL. */
bool shadow_stack_is_on(const char *status);
