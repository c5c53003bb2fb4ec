/* memtrace's own signals. With a launched program, it acts so that the shell sees no difference. */
#pragma once

#include "collect/launch/group_listener.h"
#include "collect/supervisor/supervisor.h"

struct signals {
    int fd; /* readable when one has come */
    bool stop_asked;
    bool keeps_interrupts, is_interrupted; /* SIGINT then only sets the latter */
    int suspension;                        /* a job-control signal to obey once the program has */
    struct group_listener *group;          /* with a launched program */
    uint64_t sent_at[NSIG];                /* of those that are yet to be passed on */
};

/* Before any thread is started. */
bool signals_open(struct signals *signals, bool launching, GError **error);
/* Lets signals act as usual again. */
void signals_close(struct signals *signals);
/* `program` is NULL unless one was launched, as `pid`. */
void signals_handle(struct signals *signals, struct program_state *program, pid_t pid);
