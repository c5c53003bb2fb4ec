/* What a job's launcher (torchrun, mpirun, srun) has told a process through its environment. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* The rank plus 1, or 0 for none. `*job`, if asked for, is the job's id or NULL; free it. */
uint32_t launcher_place(pid_t tid, char **job);
