/*
 * memtrace's own signals. With a launched program, it acts so that the shell sees no difference.
 * Otherwise a signal ends the recording in good order or is ignored, and a note says which. Only
 * those that report a fault, such as SIGSEGV, keep their default action.
 */
#pragma once

#include "collect/launch/group_listener.h"
#include "collect/ledgers/notes.h"
#include "collect/supervisor/supervisor.h"

struct signals {
    int fd; /* readable when one has come */
    bool stop_asked;
    bool keeps_interrupts, is_interrupted; /* SIGINT then only sets the latter */
    int suspension;                        /* a job-control signal to obey once the program has */
    struct group_listener *group;          /* with a launched program */
    GArray *for_program;                   /* those that are yet to be passed on, oldest first */
};

/* Before any thread is started. From then on, no message waits for standard error. */
bool signals_open(struct signals *signals, const struct collect_options *options, GError **error);
/* From now on, a signal that would have ended the recording ends memtrace, with a message. */
void signals_close(struct signals *signals);
/* `program` is NULL unless one was launched, as `pid`. `notes` is NULL once the session is closed.
 */
void signals_handle(struct signals *signals, struct program_state *program, pid_t pid,
                    struct notes *notes);
