#include "collect/supervisor/tasks.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#include "abi/bpf_maps.h"
#include "collect/supervisor/pid_table.h"
#include "process/hardware_step.h"
#include "thread/thread.h"

struct task *task_find(const struct supervisor *supervisor, pid_t tid)
{
    return g_hash_table_lookup(supervisor->tasks, GINT_TO_POINTER(tid));
}

struct task *task_add(struct supervisor *supervisor, pid_t tid)
{
    g_autofree char *status = procfs_read(tid, "status", NULL);
    struct task *task = g_new(struct task, 1);
    *task = (struct task){.tid = tid,
                          .pid = status ? (pid_t)procfs_field(status, "Tgid", 10) : tid,
                          .inner_tid = procfs_inner_id(status, tid),
                          .link.data = task};
    /* One that exited while detached may not have been missed yet. */
    struct task *former = task_find(supervisor, tid);
    if (former)
        task_remove(supervisor, former);
    g_hash_table_insert(supervisor->tasks, GINT_TO_POINTER(tid), task);
    return task;
}

struct space *space_new(struct supervisor *supervisor, pid_t pid, struct tracee *tracee)
{
    struct space *space = g_new(struct space, 1);
    *space = (struct space){.pid = pid,
                            .tracee = tracee,
                            .link.data = space,
                            .exit_fd = (int)syscall(SYS_pidfd_open, pid, 0),
                            .end_reason = IMAGE_GONE,
                            .is_attached = true};
    /* Before Linux 5.3 this fails, and an exit is found at the next tick. */
    epoll_ctl(supervisor->exits_fd, EPOLL_CTL_ADD, space->exit_fd,
              &(struct epoll_event){EPOLLIN | EPOLLONESHOT, {.ptr = space}});
    g_queue_push_tail_link(&supervisor->spaces, &space->link);
    return space;
}

struct space *space_find(const struct supervisor *supervisor, pid_t pid)
{
    const struct task *first = task_find(supervisor, pid);
    if (first && first->space && first->space->pid == pid)
        return first->space;
    for (const GList *each = supervisor->spaces.tail; each; each = each->prev)
        if (((struct space *)each->data)->pid == pid)
            return each->data;
    return NULL;
}

void space_note_unannounced(struct supervisor *supervisor, const struct space *space,
                            const char *what)
{
    notes_add(supervisor->context->notes, NOTE_GAP, space->tracee->id,
              "%s %s past libc or with CLONE_UNTRACED, so events from then until memtrace "
              "noticed may be missing or misplaced.",
              space->tracee->name, what);
}

struct missed_requests space_take_missed(struct supervisor *supervisor, const struct space *space)
{
    struct missed_requests missed = requests_take_missed(space->tracee);
    missed.child &= supervisor->context->options->inherit;
    if (missed.has_given_up)
        notes_add(supervisor->context->notes, NOTE_GAP, space->tracee->id,
                  "%s gave up waiting for memtrace, as at a fork or an exec, and nothing was "
                  "recorded of it until memtrace went on.",
                  space->tracee->name);
    if (missed.child)
        space_note_unannounced(supervisor, space, "started a process");
    return missed;
}

void space_end_tracee(struct supervisor *supervisor, struct space *space,
                      enum end_reason end_reason)
{
    if (!space->tracee)
        return;
    if (space_take_missed(supervisor, space).rescan)
        notes_add(supervisor->context->notes, NOTE_GAP, space->tracee->id,
                  "%s gave up waiting for memtrace as it loaded a library, whose own allocator is "
                  "not traced if it has one.",
                  space->tracee->name);
    if (!space->has_last_sample && end_reason != IMAGE_REPLACED && end_reason != IMAGE_LEFT) {
        tracer_miss_last_sample(supervisor->tracer, space->tracee,
                                supervisor->has_unmeasured_death ? 0 : space->raw_peak);
        supervisor->has_unmeasured_death = true;
    }
    tracer_end_tracee(supervisor->tracer, g_steal_pointer(&space->tracee), end_reason,
                      space->status);
}

static void free_space(struct supervisor *supervisor, struct space *space)
{
    space_end_tracee(supervisor, space, space->end_reason);
    g_queue_unlink(&supervisor->spaces, &space->link);
    /* A child of memtrace's own may hold a copy of the descriptor. */
    epoll_ctl(supervisor->exits_fd, EPOLL_CTL_DEL, space->exit_fd, NULL);
    close_fd(&space->exit_fd);
    g_free(space);
}

void task_move(struct supervisor *supervisor, struct task *task, struct space *to)
{
    struct space *from = task->space;
    if (from) {
        g_queue_unlink(&from->tasks, &task->link);
        if (from->tracee)
            tracer_remove_thread(supervisor->tracer, from->tracee, task->tid);
        if (g_queue_is_empty(&from->tasks))
            free_space(supervisor, from);
    }
    task->space = to;
    if (to)
        g_queue_push_tail_link(&to->tasks, &task->link);
}

void task_remove(struct supervisor *supervisor, struct task *task)
{
    task_move(supervisor, task, NULL);
    hardware_forget_step(task->tid);
    g_hash_table_remove(supervisor->tasks, GINT_TO_POINTER(task->tid));
}

bool is_traced_by_us(pid_t tid)
{
    return procfs_status_field(tid, "TracerPid", 10) == (uint64_t)getpid();
}

bool task_seize(const struct task *task)
{
    return ptrace(PTRACE_SEIZE, task->tid, NULL, FOLLOW_OPTIONS) == 0 || is_traced_by_us(task->tid);
}

bool task_stays_attached(const struct task *task)
{
    const struct space *space = task->space;
    /* Only the first thread tells of its exit. */
    bool is_later_anchor =
        space->tracee && space->tracee->anchor == task->tid && task->tid != space->pid;
    return !space->is_left &&
           (space->is_attached || task->awaited || task->grace_end || is_later_anchor);
}

static void detach(struct task *task, int signal)
{
    if (task->reblock_hold_signal)
        thread_block_signal(task->tid, HOLD_SIGNAL, true);
    task->reblock_hold_signal = false;
    ptrace(PTRACE_DETACH, task->tid, NULL, signal);
}

void task_release(struct supervisor *supervisor, struct task *task, int signal)
{
    detach(task, signal);
    task_remove(supervisor, task);
}

void task_resume(struct supervisor *supervisor, struct task *task, int signal)
{
    if (task_stays_attached(task))
        hardware_resume(task->tid, signal);
    else if (hardware_finish_step(task->tid, signal))
        return;
    else if (task->space->is_left)
        task_release(supervisor, task, signal);
    else
        detach(task, signal);
}

pid_t space_update(struct supervisor *supervisor, struct space *space)
{
    const struct tracee *tracee = space->tracee;
    bool was_attached = space->is_attached;
    space->is_attached = supervisor->stays_attached || space->stays_attached || !tracee ||
                         !tracee->has_libc_hooks || tracee->has_go || !requests_can_be_made(tracee);
    if (space->is_attached == was_attached)
        return 0;
    pid_t debugged = 0;
    for (const GList *each = space->tasks.head; space->is_attached && each; each = each->next) {
        const struct task *task = each->data;
        if (!task_seize(task) && procfs_status_field(task->tid, "TracerPid", 10))
            debugged = task->tid;
    }
    if (tracee)
        requests_set_attached(tracee, space->is_attached);
    return debugged;
}

/* Removes the tasks that `is_over` picks. Returns whether the space has any left. */
static bool remove_tasks(struct supervisor *supervisor, struct space *space,
                         bool (*is_over)(const struct task *task, pid_t pid), pid_t pid)
{
    unsigned kept = 0;
    for (GList *each = space->tasks.head, *next; each; each = next) {
        next = each->next;
        if (is_over(each->data, pid))
            task_remove(supervisor, each->data);
        else
            kept++;
    }
    if (kept)
        space->live_count = kept;
    return kept;
}

static bool is_dead(const struct task *task, G_GNUC_UNUSED pid_t pid)
{
    /* A thread that is in exec changes its id, and is told of then. */
    return !task->awaited && tgkill(task->pid, task->tid, 0) != 0 && errno == ESRCH;
}

static bool is_of_process(const struct task *task, pid_t pid)
{
    return task->pid == pid;
}

/* One that is attached is made to stop, so that it can be detached. */
static bool is_detached(const struct task *task, G_GNUC_UNUSED pid_t pid)
{
    return ptrace(PTRACE_INTERRUPT, task->tid, NULL, NULL) != 0;
}

bool space_remove_dead(struct supervisor *supervisor, struct space *space)
{
    return remove_tasks(supervisor, space, is_dead, 0);
}

void space_remove_process(struct supervisor *supervisor, struct space *space, pid_t pid)
{
    if (remove_tasks(supervisor, space, is_of_process, pid))
        space_remove_dead(supervisor, space);
}

void space_leave(struct supervisor *supervisor, struct space *space, enum end_reason end_reason)
{
    if (space->tracee && end_reason == IMAGE_LEFT)
        tracer_sample_memory(supervisor->tracer, space->tracee, true);
    space_end_tracee(supervisor, space, end_reason);
    space->is_left = true;
    remove_tasks(supervisor, space, is_detached, 0);
}

static void *start_time_of(pid_t pid)
{
    struct process_stat stat = {0};
    procfs_stat(pid, &stat);
    return GSIZE_TO_POINTER(stat.start_time + 1);
}

void supervisor_remember_untraced(struct supervisor *supervisor, pid_t pid)
{
    pid_table_insert(supervisor->untraced, pid, start_time_of(pid));
}

bool supervisor_is_untraced(const struct supervisor *supervisor, pid_t pid)
{
    return g_hash_table_lookup(supervisor->untraced, GINT_TO_POINTER(pid)) == start_time_of(pid);
}
