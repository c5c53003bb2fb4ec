/* The supervisor's table of threads and address spaces, and when each thread is to be attached. */
#pragma once

#include "collect/engine/requests.h"
#include "collect/supervisor/supervisor.h"
#include "process/restart.h"

/* An address space. It can outlive its image, or never have one. */
struct space {
    pid_t pid;
    struct tracee *tracee;
    GQueue tasks;
    GList link;             /* in the supervisor's spaces */
    int exit_fd;            /* a pidfd; or -1 */
    int end_reason, status; /* of its own process */
    uint64_t raw_peak;      /* of RSS, from wait(); or 0 */
    bool has_last_sample, has_last_snapshot, asks_at_cleanup;
    bool is_forked;        /* and has made no exec since */
    bool is_examined;      /* see space_is_examined() */
    bool has_lost_threads; /* to the exit of the process, before a snapshot could be taken */
    bool is_attached;      /* with all of its threads, as they do not ask */
    bool stays_attached;   /* whatever hooks it has */
    bool is_left;          /* its tasks are forgotten as they are detached */
    unsigned live_count;   /* of its tasks, when the dead ones were last removed */
    uint64_t next_scan;
};

struct task {
    pid_t tid, pid;
    pid_t inner_tid;     /* in its own PID namespace */
    struct space *space; /* NULL while it is parked, having stopped before its parent did */
    GList link;          /* in the space's tasks */
    uint64_t parked_at;
    /* Births and execs that it has asked about, and not yet come to. */
    unsigned awaited;
    bool has_had_signal; /* since it asked, so a handler may ask too */
    uint64_t grace_end;  /* until when it stays attached after `-p`; or 0 */
    bool is_adopted;     /* by an attach, perhaps before its birth was told of */
    bool is_group_stopped, is_exiting, reblock_hold_signal;
    struct restart restart;
};

struct supervisor {
    struct tracer *tracer;
    struct engine *engine;
    const struct engine_context *context;
    GHashTable *tasks; /* by tid */
    GQueue spaces;
    GHashTable *untraced;  /* the start time of each child that is left out, by PID */
    int exits_fd;          /* an epoll of the spaces' pidfds */
    uint64_t last_request; /* when it, a fork or an exec was served */
    bool is_polling;
    pid_t program_pid;
    struct program_state program;
    bool stays_attached; /* to every process */
    bool has_started, is_leaving;
    bool has_unmeasured_death;
    bool has_passed_over; /* a stopped thread, whose space is being examined */
    bool awaits_debugger; /* no further thread is to be served for now */
    GError *start_error;
};

struct task *task_find(const struct supervisor *supervisor, pid_t tid);
/* It is parked until it is moved to a space. */
struct task *task_add(struct supervisor *supervisor, pid_t tid);
/* These two free a space that they leave empty. */
void task_move(struct supervisor *supervisor, struct task *task, struct space *to);
void task_remove(struct supervisor *supervisor, struct task *task);

/* Attaches with no stop. True too if it is attached already. */
bool task_seize(const struct task *task);
bool is_traced_by_us(pid_t tid);
/* Lets a stopped thread go on, and detaches from it unless there is a reason to stay. */
void task_resume(struct supervisor *supervisor, struct task *task, int signal);
bool task_stays_attached(const struct task *task);
/* Detaches from a stopped thread, and forgets it. */
void task_release(struct supervisor *supervisor, struct task *task, int signal);

/* `image` may be NULL. Give it a task at once. */
struct space *space_new(struct supervisor *supervisor, pid_t pid, struct tracee *tracee);
/* The space that has this process's first thread, or any of its own; or NULL. */
struct space *space_find(const struct supervisor *supervisor, pid_t pid);
/* Notes a gap, for `what` the image has done by a system call of its own. */
void space_note_unannounced(struct supervisor *supervisor, const struct space *space,
                            const char *what);
/* As requests_take_missed(), with a note for each gap but that of a missed rescan. */
struct missed_requests space_take_missed(struct supervisor *supervisor, const struct space *space);
void space_end_tracee(struct supervisor *supervisor, struct space *space,
                      enum end_reason end_reason);
/*
 * After any change of its image: attaches to all of its threads if they cannot ask. Returns a
 * thread that has another debugger, or 0.
 */
pid_t space_update(struct supervisor *supervisor, struct space *space);
/* Each of these may free the space. The first returns whether it has not. */
bool space_remove_dead(struct supervisor *supervisor, struct space *space);
void space_remove_process(struct supervisor *supervisor, struct space *space, pid_t pid);
void space_leave(struct supervisor *supervisor, struct space *space, enum end_reason end_reason);

/* A child that is left out, for a reason that has been told, is not taken for a missed one. */
void supervisor_remember_untraced(struct supervisor *supervisor, pid_t pid);
bool supervisor_is_untraced(const struct supervisor *supervisor, pid_t pid);
