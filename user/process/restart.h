/*
 * A signal that a thread ignores still wakes it while it is attached. Linux then restarts most
 * calls, but fails epoll_wait and a few others with EINTR. This restarts those too, and sees
 * that their timeouts still come.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* For one thread. Starts zeroed. */
struct restart {
    uint64_t first_at; /* when the call was first restarted */
    uint64_t sleeps;   /* the thread's voluntary context switches at the latest restart */
};

/* For a thread that is stopped as it is about to get `signal`. */
void restart_if_ignored(struct restart *restart, pid_t tid, int signal);

/*
 * For a thread that is held again and again, whose call hold_process() has restarted: ends the call
 * if its timeout has passed. Returns false if it is in no such call, and `restart` can be
 * forgotten.
 */
bool restart_after_hold(struct restart *restart, pid_t pid, pid_t tid);
/* Before it is let go, as it may have been borrowed meanwhile. */
void restart_end_hold(struct restart *restart, pid_t tid);
