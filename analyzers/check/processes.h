/* What `check` needs to know of processes: which to judge, which crashed, and how to name them. */
#pragma once

#include "analyzers/core/analyzer.h"

struct process {
    const char *path, *command_line;
    bool has_namesake; /* another process has its name */
    bool is_judged;
    bool has_crashed, may_crash;
};

/* Patterns are globs on a process's name, or on its program's name or path. Both may be NULL. */
struct process_choice {
    char **judged, **may_crash;
    bool skips_tools; /* without `judged`: leave out build tools and shells, unless all are such */
};

/* Call it before the first record is fed. It returns struct process, by image. */
GArray *processes_start(struct analysis *analysis);
void processes_finish(GArray *processes, struct analysis *analysis,
                      const struct process_choice *choice);

#define PROCESS_AT(processes, image) (&g_array_index(processes, struct process, image))

/* The program's file name, as the kernel cuts a process's own name short. */
const char *process_program(const struct process *process);
