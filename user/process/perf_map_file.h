/* Finds a process's /tmp/perf-PID.map, in its own namespaces, also once the process has ended. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

struct perf_map_file;

/* If the process is gone already, our own /tmp and user are taken for its own. */
struct perf_map_file *perf_map_file_new(pid_t pid);
void perf_map_file_free(struct perf_map_file *file);

/* NULL unless it is a regular file that the process may have written. Close it. */
FILE *perf_map_file_open(const struct perf_map_file *file);
