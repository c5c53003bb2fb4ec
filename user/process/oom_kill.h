/*
 * Whether the OOM killer ended a process. The kernel counts kills but names victims only in its
 * log, which few may read. So a kill that was counted since the process was last seen unharmed is
 * attributed to it, unless a larger one died with it. Each kill has one victim.
 */
#pragma once

#include "process/cgroup_gauge.h"

/* Fills in the fields on the OOM killer, for a process that has just ended. */
void oom_kill_judge(const struct cgroup_gauge *gauge, struct image_end_record *end);
