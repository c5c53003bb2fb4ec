/* Gets at the memory of a live process, as it is at one moment. */
#pragma once

#include "process/tracee.h"
#include "snapshot/model/address_space.h"

enum capture_method {
    CAPTURE_RUNNING, /* it is never stopped */
    /*
     * It is stopped while its pages are saved, if they are few, or else a frozen copy is made.
     * Where that is unsafe, it is read as it runs on, and `doubt` says why.
     */
    CAPTURE_COPY,
    CAPTURE_IN_PLACE, /* it stays stopped */
};

struct capture_request {
    enum capture_method method;
    pid_t exiting_thread; /* that waits in the hook on _exit; or 0 */
    bool allows_stop;     /* where no copy can be made, it stays stopped instead */
    bool keeps_still;     /* as for a debugger: not even a thread inside the allocator may run */
    /* Kept between snapshots of a process that goes on: struct restart by thread, which it frees.
     */
    GHashTable *restarts; /* or NULL */
};

/*
 * On the controlling thread. Threads are stopped as by hold_process(), outside their allocator,
 * and listed in `threads` (pid_t), even on failure. The caller lets them go, by its supervisor or
 * hold_release(): at once, or if `*stays_stopped` when the space has been freed. Any thread may
 * read and free the space, which does not refer to `tracee`. The memory is that of the moment when
 * this returns.
 */
struct address_space *capture_live(struct tracee *tracee, const struct capture_request *request,
                                   GArray *threads, bool *stays_stopped, GError **error);
