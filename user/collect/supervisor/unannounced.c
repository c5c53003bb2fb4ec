#include "collect/supervisor/unannounced.h"

#include <linux/kcmp.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/units.h"
#include "collect/engine/requests.h"
#include "collect/supervisor/asks.h"
#include "collect/supervisor/attach.h"
#include "collect/supervisor/stops.h"
#include "process/hold.h"

#define SCAN_PERIOD NS_PER_SECOND

/* PIDFD_GET_INFO, which from Linux 6.15 gives the status of a process that has been reaped. */
struct pidfd_answer {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t status;
};
#define PIDFD_ASK _IOWR(0xff, 11, struct pidfd_answer)
#define PIDFD_HAS_STATUS 8

static void learn_end_reason(struct space *space)
{
    struct process_stat stat;
    struct pidfd_answer answer = {.mask = PIDFD_HAS_STATUS};
    if (procfs_stat(space->pid, &stat) && stat.state == 'Z' && stat.exit_status)
        answer.status = stat.exit_status;
    else if (ioctl(space->exit_fd, PIDFD_ASK, &answer) != 0 || !(answer.mask & PIDFD_HAS_STATUS))
        return;
    space->end_reason = WIFEXITED(answer.status) ? IMAGE_EXITED : IMAGE_KILLED;
    space->status = WIFEXITED(answer.status) ? WEXITSTATUS(answer.status) : WTERMSIG(answer.status);
}

static void take_exit(struct supervisor *supervisor, struct space *space)
{
    /* For a child of memtrace's own, or one that is attached, wait() tells more. */
    if (stops_serve_one(supervisor, space->pid, WNOHANG))
        return;
    learn_end_reason(space);
    space_remove_process(supervisor, space, space->pid);
}

void unannounced_take_exits(struct supervisor *supervisor)
{
    for (struct epoll_event exit; epoll_wait(supervisor->exits_fd, &exit, 1, 0) == 1;)
        take_exit(supervisor, exit.data.ptr);
}

static bool is_unknown(const struct supervisor *supervisor, pid_t tid)
{
    const uint64_t passed_over = TASK_IS_EXITING | TASK_IS_IO_WORKER | TASK_IS_USER_WORKER;
    struct process_stat stat;
    return !task_find(supervisor, tid) && procfs_stat(tid, &stat) && !(stat.flags & passed_over) &&
           !is_traced_by_us(tid) && !supervisor_is_untraced(supervisor, tid);
}

static void find_threads(struct supervisor *supervisor, struct space *space)
{
    g_autoptr(GArray) listed = procfs_threads(space->pid);
    for (guint i = 0; i < listed->len; i++) {
        pid_t tid = g_array_index(listed, pid_t, i);
        g_autoptr(GArray) held = g_array_new(FALSE, FALSE, sizeof tid);
        if (!is_unknown(supervisor, tid) || !hold_thread(tid, held, NULL))
            continue;
        task_move(supervisor, task_add(supervisor, tid), space);
        tracer_add_thread(supervisor->tracer, space->tracee,
                          &(struct new_thread){tid, space->pid, false});
        space_note_unannounced(supervisor, space, "made a thread");
        space->stays_attached = true;
    }
}

static void find_children(struct supervisor *supervisor, struct space *space, bool is_certain)
{
    g_autoptr(GArray) children = procfs_children(space->pid);
    for (guint i = 0; i < children->len; i++) {
        pid_t pid = g_array_index(children, pid_t, i);
        if (pid == getpid() || !is_unknown(supervisor, pid))
            continue;
        /* LeakSanitizer's own task shares the memory. */
        long differs = syscall(SYS_kcmp, pid, space->tracee->anchor, KCMP_VM, 0, 0);
        if (differs < 0 ? !is_certain : !differs)
            continue;
        space_note_unannounced(supervisor, space, "started a process");
        attach_process(supervisor, pid, space->tracee->id, NULL);
    }
}

void unannounced_find_tasks(struct supervisor *supervisor, struct space *space, bool is_certain)
{
    find_threads(supervisor, space);
    if (supervisor->context->options->inherit)
        find_children(supervisor, space, is_certain);
    space->next_scan = monotonic_ns() + SCAN_PERIOD;
}

/* The process gets a new image, in which its blocks are counted anew. */
static void attach_anew(struct supervisor *supervisor, struct space *space,
                        enum end_reason end_reason)
{
    pid_t pid = space->pid;
    uint32_t parent = space->tracee->id;
    space_end_tracee(supervisor, space, end_reason);
    space_remove_process(supervisor, space, pid);
    attach_process(supervisor, pid, parent, NULL);
}

void unannounced_take_missed(struct supervisor *supervisor, struct space *space)
{
    struct missed_requests missed = space_take_missed(supervisor, space);
    if (missed.has_given_up) {
        attach_anew(supervisor, space, IMAGE_LEFT);
        return;
    }
    if (missed.rescan)
        tracer_serve_loader(supervisor->tracer, space->tracee, false, 0);
    if (missed.child) {
        unannounced_find_tasks(supervisor, space, true);
        space->stays_attached = true;
    }
    if (missed.rescan || missed.child)
        asks_update_space(supervisor, space);
}

static bool has_attached_task(const struct space *space)
{
    for (const GList *each = space->tasks.head; each; each = each->next)
        if (task_stays_attached(each->data))
            return true;
    return false;
}

/* As when the first thread is cancelled. */
static void follow_anchor(struct supervisor *supervisor, struct space *space)
{
    struct tracee *tracee = space->tracee;
    if (stops_replace_anchor(supervisor, space) && !supervisor->engine->class->outlives_anchor &&
        !procfs_is_dying(space->pid))
        notes_add(supervisor->context->notes, NOTE_GAP, tracee->id,
                  "The thread of %s that the probes were bound to has exited, and events may be "
                  "missing from before they were bound to another.",
                  tracee->name);
}

void unannounced_check(struct supervisor *supervisor, struct space *space)
{
    if (space->is_attached)
        return;
    struct process_stat anchor;
    bool has_anchor = procfs_stat(space->tracee ? space->tracee->anchor : space->pid, &anchor) &&
                      anchor.state != 'Z';
    if (!has_anchor && !procfs_live_thread(space->pid) && task_find(supervisor, space->pid)) {
        take_exit(supervisor, space);
        return;
    }
    if (!space_remove_dead(supervisor, space) || !space->tracee)
        return;
    if (!tracee_exists(space->tracee)) {
        if (has_attached_task(space) || procfs_is_dying(space->pid))
            return;
        space_note_unannounced(supervisor, space, "called exec");
        attach_anew(supervisor, space, IMAGE_REPLACED);
        return;
    }
    /* An exec on another thread ends the anchor too. */
    if (!has_anchor && !has_attached_task(space))
        follow_anchor(supervisor, space);
    if (monotonic_ns() >= space->next_scan || !requests_can_be_made(space->tracee))
        unannounced_find_tasks(supervisor, space, false);
    asks_update_space(supervisor, space);
}
