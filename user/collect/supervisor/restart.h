/*
 * A signal that a thread ignores still wakes it while it is attached. Linux then restarts most
 * calls, but fails epoll_wait and a few others with EINTR. This restarts those too.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* For one thread. Starts zeroed. */
struct restart {
    uint64_t first_at; /* when the call was first restarted */
    uint64_t sleeps;   /* the thread's voluntary context switches at the latest restart */
};

/* For a thread that is stopped as it is about to get `signal`. */
void restart_if_ignored(struct restart *restart, pid_t tid, int signal);
