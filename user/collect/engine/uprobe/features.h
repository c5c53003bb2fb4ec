/* What this kernel's uprobes can do, found by trying. */
#pragma once

#include <stdbool.h>

/* uprobe_multi links, with a filter that covers all of a process's threads. */
bool kernel_has_uprobe_multi(void);
/* False where uretprobes return by a system call that a seccomp filter can kill the target for. */
bool kernel_has_safe_uretprobes(void);
