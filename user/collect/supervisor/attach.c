#include "collect/supervisor/attach.h"

#include "base/units.h"
#include "thread/thread.h"

/* A thread may be past the hook of a fork or a clone when that is placed, and will not ask. */
#define GRACE (250 * NS_PER_MS)

/* An engine that has hooks has seized the threads and left them stopped, even if it failed. */
static void adopt_threads(struct supervisor *supervisor, pid_t pid, struct tracee *tracee)
{
    struct space *space = NULL;
    g_autoptr(GArray) threads = procfs_threads(pid);
    for (guint i = 0; i < threads->len; i++) {
        pid_t tid = g_array_index(threads, pid_t, i);
        if (!is_traced_by_us(tid))
            continue;
        struct task *task = task_add(supervisor, tid);
        space = space ? space : space_new(supervisor, pid, tracee);
        task_move(supervisor, task, space);
        task->grace_end = thread_was_blocked(tid) ? 0 : monotonic_ns() + GRACE;
        task->is_adopted = true;
    }
    if (!space) {
        supervisor_remember_untraced(supervisor, pid);
        if (tracee)
            tracer_end_tracee(supervisor->tracer, tracee, IMAGE_GONE, 0);
        return;
    }
    /* Until it was stopped, it could load libraries. */
    if (tracee)
        tracer_rescan(supervisor->tracer, tracee, true);
    space_update(supervisor, space);
}

static void queue_children(struct supervisor *supervisor, pid_t parent, uint32_t parent_image,
                           GQueue *waiting)
{
    g_autoptr(GArray) children = procfs_children(parent);
    for (guint i = 0; supervisor->context->options->inherit && i < children->len; i++) {
        pid_t pid = g_array_index(children, pid_t, i);
        struct tracee_birth birth = {pid, 0, IMAGE_ATTACHED, parent_image, NULL, false};
        if (pid != getpid() && !task_find(supervisor, pid) && !is_traced_by_us(pid))
            g_queue_push_tail(waiting, g_memdup2(&birth, sizeof birth));
    }
}

bool attach_process(struct supervisor *supervisor, pid_t pid, uint32_t parent, GError **error)
{
    GQueue waiting = G_QUEUE_INIT;
    g_queue_push_tail(&waiting,
                      g_memdup2(&(struct tracee_birth){pid, 0, IMAGE_ATTACHED, parent, NULL, false},
                                sizeof(struct tracee_birth)));
    while (!g_queue_is_empty(&waiting)) {
        g_autofree struct tracee_birth *birth = g_queue_pop_head(&waiting);
        birth->anchor = procfs_live_thread(birth->pid);
        struct tracee *tracee = birth->parent ? tracer_add_descendant(supervisor->tracer, birth)
                                              : tracer_add_tracee(supervisor->tracer, birth, error);
        uint32_t id = tracee ? tracee->id : 0;
        adopt_threads(supervisor, birth->pid, tracee);
        if (!id && !birth->parent)
            return false;
        /* So that it runs on meanwhile. A space that is being served must not be ended here. */
        if (!parent)
            supervisor_serve(supervisor, 0);
        if (id)
            queue_children(supervisor, birth->pid, id, &waiting);
    }
    return true;
}

void attach_end_grace(struct space *space)
{
    uint64_t now = monotonic_ns();
    for (const GList *each = space->tasks.head; each; each = each->next) {
        struct task *task = each->data;
        if (task->grace_end && task->is_group_stopped)
            task->grace_end = now + GRACE;
        if (!task->grace_end || now < task->grace_end)
            continue;
        task->grace_end = 0;
        if (!task_stays_attached(task))
            ptrace(PTRACE_INTERRUPT, task->tid, NULL, NULL);
    }
}
