/* A shadow stack (x86 CET) would not bear the return addresses that hooks put on the stack. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whether glibc is going to turn it on, on this machine, for a program with this environment. */
bool shadow_stack_is_asked_for(char **environment);
/* At its exec a thread has none yet, as the loader turns it on only after mapping the libraries. */
bool shadow_stack_is_used(pid_t tid, bool is_at_exec);
