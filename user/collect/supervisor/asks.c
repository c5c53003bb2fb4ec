#include "collect/supervisor/asks.h"

#include "base/units.h"
#include "collect/engine/requests.h"
#include "collect/supervisor/snapshots.h"
#include "collect/supervisor/unannounced.h"
#include "machine/slot_table.h"
#include "process/rights.h"

static struct task *find_asker(const struct space *space, pid_t inner_tid)
{
    /* Newest first, as an id may have been used again. */
    for (const GList *each = space->tasks.tail; each; each = each->prev)
        if (((struct task *)each->data)->inner_tid == inner_tid)
            return each->data;
    return NULL;
}

static void note_refusal(struct supervisor *supervisor, const struct space *space, pid_t tid)
{
    pid_t debugger = (pid_t)procfs_status_field(tid, "TracerPid", 10);
    g_autofree char *name = debugger ? procfs_read(debugger, "comm", NULL) : NULL;
    g_autoptr(GError) cause = NULL;
    if (procfs_is_dying(tid) || !space->tracee)
        return;
    if (debugger)
        notes_add(supervisor->context->notes, NOTE_GAP, 0,
                  "A process is being debugged by %s, and can have only one debugger, so memtrace "
                  "let it go.",
                  name ? g_strchomp(name) : "another program");
    else if (!rights_explain(tid, EPERM, &cause))
        notes_add(supervisor->context->notes, NOTE_GAP, space->tracee->id,
                  "%s could not be followed further: %s.", space->tracee->name, cause->message);
}

static void let_go(struct supervisor *supervisor, struct space *space, pid_t tid,
                   enum end_reason end_reason)
{
    note_refusal(supervisor, space, tid);
    supervisor_remember_untraced(supervisor, space->pid);
    space_leave(supervisor, space, end_reason);
}

bool asks_update_space(struct supervisor *supervisor, struct space *space)
{
    pid_t debugged = space_update(supervisor, space);
    if (debugged)
        let_go(supervisor, space, debugged, IMAGE_LEFT);
    return !debugged;
}

/* It stays attached until the birth, the exec or the exit. Returns whether the space remains. */
static bool attach_for_event(struct supervisor *supervisor, struct task *task,
                             enum request_kind kind)
{
    struct space *space = task->space;
    if (task_seize(task)) {
        /* One call may pass several hooks, as fork does _Fork. A signal handler's is another. */
        task->awaited += !task->awaited || task->has_had_signal;
        task->has_had_signal = false;
    } else if (kind == ASK_EXEC && task->pid != space->pid) {
        note_refusal(supervisor, space, task->tid);
        supervisor_remember_untraced(supervisor, task->pid);
        task_remove(supervisor, task);
    } else if (kind != ASK_THREAD_EXIT && !procfs_is_dying(task->pid)) {
        let_go(supervisor, space, task->tid, kind == ASK_EXEC ? IMAGE_REPLACED : IMAGE_LEFT);
        return false;
    }
    return true;
}

/* At once, and not at its death, which its parent may know of sooner than memtrace. */
static void end_at_exit(struct supervisor *supervisor, struct space *space)
{
    for (const GList *each = space->tasks.head; each; each = each->next) {
        const struct task *task = each->data;
        if (task->pid != space->pid && procfs_live_thread(task->pid))
            return;
    }
    space->tracee->is_exiting = true;
    space_end_tracee(supervisor, space, IMAGE_EXITED);
}

static void take_last_sample(struct supervisor *supervisor, struct space *space,
                             enum end_reason end_reason, int status)
{
    tracer_sample_memory(supervisor->tracer, space->tracee, true);
    space->has_last_sample = true;
    space->end_reason = end_reason;
    space->status = status;
}

/* Its later threads and children are still followed, as those of any process with no image. */
static void remove_hooks(struct supervisor *supervisor, struct space *space, const char *cause)
{
    notes_add(supervisor->context->notes, NOTE_GAP, space->tracee->id,
              "Tracing of %s ended early, as it %s.%s", space->tracee->name, cause,
              g_ascii_strcasecmp(supervisor->context->options->engine, "uprobe")
                  ? " Use --engine uprobe to trace it."
                  : "");
    tracer_sample_memory(supervisor->tracer, space->tracee, true);
    space_end_tracee(supervisor, space, IMAGE_LEFT);
}

/* Returns whether the space remains. */
static bool serve(struct supervisor *supervisor, struct space *space, union control_request request)
{
    struct tracee *tracee = space->tracee;
    struct task *task = find_asker(space, request.tid);
    if (!task && request.tid) {
        unannounced_find_tasks(supervisor, space, true);
        task = find_asker(space, request.tid);
    }
    bool is_own = task && task->pid == space->pid;
    switch (request.kind) {
    case ASK_RESCAN:
        tracer_serve_loader(supervisor->tracer, tracee, true, task ? task->tid : 0);
        break;
    case ASK_SAMPLE:
        tracer_sample_memory(supervisor->tracer, tracee, false);
        return true;
    case ASK_SPAWN:
    case ASK_EXEC:
    case ASK_THREAD_EXIT:
        if (request.kind == ASK_EXEC && is_own)
            tracer_sample_memory(supervisor->tracer, tracee, false);
        if (task)
            return attach_for_event(supervisor, task, request.kind);
        break;
    case ASK_EXIT:
        if (is_own) {
            take_last_sample(supervisor, space, IMAGE_EXITED, (int)request.argument);
            snapshots_take(supervisor, space, SNAPSHOT_AT_EXIT, task->tid);
            end_at_exit(supervisor, space);
        } else if (task) {
            tracer_remove_thread(supervisor->tracer, tracee, task->tid);
        }
        return true;
    case ASK_ABORT:
        if (is_own) {
            take_last_sample(supervisor, space, IMAGE_KILLED, SIGABRT);
            snapshots_take_at_abort(supervisor, space, task->tid);
        }
        return true;
    case ASK_SHUTDOWN:
        if (is_own || !request.tid) {
            tracer_serve_shutdown(supervisor->tracer, tracee);
            snapshots_take(supervisor, space, SNAPSHOT_BEFORE_CLEANUP, 0);
        }
        return true;
    case ASK_CLEANUP:
        if (is_own)
            snapshots_take_before_cleanup(supervisor, space);
        return true;
    case ASK_CREDENTIALS:
        if (rights_survive_change(task ? task->tid : space->pid, request.argument))
            return true;
        tracee_keep_access(tracee);
        space->stays_attached = true;
        break;
    case ASK_ATTACH:
        space->stays_attached = true;
        break;
    case ASK_SLOT_TAKEN:
        remove_hooks(supervisor, space, SLOT_LOSS);
        break;
    case ASK_UNMAP:
        remove_hooks(supervisor, space, "unmapped or changed the recorder's memory");
        break;
    default:
        return true;
    }
    return asks_update_space(supervisor, space);
}

void asks_serve(struct supervisor *supervisor, struct space *space)
{
    for (unsigned i = 0; i < CONTROL_REQUESTS && space->tracee; i++) {
        if (space_is_examined(supervisor, space))
            return;
        union control_request request = request_read(space->tracee, i);
        if (!request.word)
            continue;
        bool remains = serve(supervisor, space, request);
        supervisor->last_request = monotonic_ns();
        if (!remains)
            return;
        if (space->tracee)
            request_answer(space->tracee, i, request);
    }
    if (space->tracee && !space_is_examined(supervisor, space))
        unannounced_take_missed(supervisor, space);
}
