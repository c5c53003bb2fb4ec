/* A replay's operators and kernels in order, each with the net change of memory that it made. */
#pragma once

#include "analyzers/compare/compare.h"

/* Of each level. Those that come later are counted, and not kept. */
#define MAX_LOGGED_LAUNCHES 5000000

struct logged_launch {
    uint32_t name, stack;
    /*
     * In two's complement, and of its own thread: for an operator, while it was the innermost; for
     * a kernel, since the kernel before it.
     */
    uint64_t net_bytes[LAYER_COUNT];
};

struct launch_log;

/* Before the first record is fed. */
struct launch_log *launch_log_start(struct replay *replay);
void launch_log_free(struct launch_log *log);

uint64_t launch_log_count(const struct launch_log *log, enum launch_level level);
/*
 * Pointers to the launches, one thread after another, as threads interleave differently in each
 * run. Unref it.
 */
GPtrArray *launch_log_sequence(const struct launch_log *log, enum launch_level level);
