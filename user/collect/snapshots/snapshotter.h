/*
 * Takes a recording's snapshots. The controlling thread, which makes all these calls, only captures
 * a process. Worker threads examine it and add the results to the session, so that other processes
 * are served meanwhile. A snapshot that fails leaves a remark, unless it is an interim one. Those
 * also give way to any other of their process.
 */
#pragma once

#include "collect/pipeline/recording.h"
#include "snapshot/capture/live.h"
#include "snapshot/snapshot.h"

struct snapshotter;

/* It must be freed before the recording is finished. */
struct snapshotter *snapshotter_new(struct recording *recording,
                                    const struct collect_options *options);
/* Abandons the snapshots that are under way. */
void snapshotter_free(struct snapshotter *snapshotter);

/* How much more memory the workers may take, together. */
void snapshotter_set_room(struct snapshotter *snapshotter, uint64_t bytes);

struct snapshot_order {
    enum snapshot_trigger trigger;
    bool may_stop;        /* the process */
    pid_t exiting_thread; /* as in struct capture_request */
    const char *doubt;    /* as in struct address_space */
    const char *name;     /* for its moment in the session; or NULL */
    /* Called once, on any thread; or NULL. `failure` is NULL if the results have been sent. */
    void (*finished)(void *state, const char *failure);
    void *state;
    bool is_near_limit; /* an interim one may then take more memory, as it may be the last */
};

/*
 * Stopped threads are left for the supervisor, which must not let them go while
 * snapshotter_is_examining(). The recording's alert is raised whenever a snapshot is finished.
 */
void snapshotter_take(struct snapshotter *snapshotter, struct tracee *tracee,
                      const struct snapshot_order *order);
/* Whether a snapshot needs the process to stay stopped. */
bool snapshotter_is_examining(struct snapshotter *snapshotter, pid_t pid);
/* For one that has been killed meanwhile, and must not be kept waiting. */
void snapshotter_give_up(struct snapshotter *snapshotter, pid_t pid);
/* How many snapshots are not yet in the session. */
unsigned snapshotter_pending(struct snapshotter *snapshotter);
/* Whether another could be examined at once, and leave a worker for exits. */
bool snapshotter_is_free(struct snapshotter *snapshotter);
/* Whether it is idle and has room. If `rested`, for four times as long as the last one took. */
bool snapshotter_is_idle(struct snapshotter *snapshotter, bool rested);

/* A snapshot that is the caller's to ask, and is not stored. */
struct kept_snapshot {
    struct snapshot *snapshot;
    struct address_space *space;
    struct recorded_blocks recorded;
    struct module_files *files;
};

/* On this thread. The process must stay stopped for as long as the result is used. */
struct kept_snapshot *snapshotter_take_now(struct snapshotter *snapshotter, struct tracee *tracee,
                                           GError **error);
void kept_snapshot_free(struct kept_snapshot *kept);
