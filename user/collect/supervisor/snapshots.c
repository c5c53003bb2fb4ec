#include "collect/supervisor/snapshots.h"

#include <sys/wait.h>

#include "base/units.h"
#include "collect/snapshots/snapshotter.h"
#include "thread/thread.h"

/* Of anonymous memory. A smaller process has no holder that is worth a second snapshot. */
#define MIN_BEFORE_CLEANUP (2 * MIB)

bool space_is_examined(struct supervisor *supervisor, struct space *space)
{
    struct snapshotter *snapshotter = supervisor->context->snapshotter;
    if (space && space->is_examined)
        space->is_examined = snapshotter && snapshotter_is_examining(snapshotter, space->pid);
    return space && space->is_examined;
}

/* As a vforked child does. It would run on, and its parent cannot be stopped until it execs. */
static bool is_shared_with_another_process(const struct space *space)
{
    for (const GList *each = space->tasks.head; each; each = each->next) {
        const struct task *task = each->data;
        if (task->pid != space->pid && procfs_live_thread(task->pid))
            return true;
    }
    return false;
}

static bool is_wanted(const struct supervisor *supervisor, const struct space *space)
{
    const struct engine_context *context = supervisor->context;
    return context->snapshotter && context->options->takes_snapshots && space->tracee &&
           !space->has_last_snapshot;
}

static bool take(struct supervisor *supervisor, struct space *space, struct snapshot_order order)
{
    if (space_is_examined(supervisor, space) || is_shared_with_another_process(space))
        return false;
    order.may_stop = true;
    snapshotter_take(supervisor->context->snapshotter, space->tracee, &order);
    space->is_examined = true;
    return true;
}

/* All that such a child has is its parent's, and is in the parent's snapshot. */
static bool is_unchanged_fork(const struct supervisor *supervisor, const struct space *space)
{
    return space->is_forked &&
           !recording_has_blocks(supervisor->context->recording, space->tracee->id);
}

static void take_last(struct supervisor *supervisor, struct space *space,
                      struct snapshot_order order)
{
    if (!is_wanted(supervisor, space))
        return;
    space->has_last_snapshot = true;
    if (order.trigger == SNAPSHOT_AT_DETACH || !is_unchanged_fork(supervisor, space))
        take(supervisor, space, order);
}

void snapshots_take(struct supervisor *supervisor, struct space *space,
                    enum snapshot_trigger trigger, pid_t thread)
{
    take_last(supervisor, space, (struct snapshot_order){trigger, .exiting_thread = thread});
}

static bool has_cxx_library(const struct tracee *tracee)
{
    FOR_EACH_IN (const struct code_range, range, tracee->code) {
        const char *name = range->module ? elf_file_soname(range->module->file) : "";
        if (g_str_has_prefix(name, "libstdc++.") || g_str_has_prefix(name, "libc++."))
            return true;
    }
    return false;
}

void snapshots_check(struct supervisor *supervisor, struct space *space)
{
    if (is_wanted(supervisor, space) && !space->asks_at_cleanup &&
        space->tracee->gauge.last.anonymous >= MIN_BEFORE_CLEANUP &&
        has_cxx_library(space->tracee)) {
        requests_ask_at_cleanup(space->tracee);
        space->asks_at_cleanup = true;
    }
}

void snapshots_take_before_cleanup(struct supervisor *supervisor, struct space *space)
{
    if (is_wanted(supervisor, space) && !is_unchanged_fork(supervisor, space))
        take(supervisor, space, (struct snapshot_order){.trigger = SNAPSHOT_BEFORE_CLEANUP});
}

void snapshots_take_at_abort(struct supervisor *supervisor, struct space *space, pid_t thread)
{
    take_last(supervisor, space,
              (struct snapshot_order){SNAPSHOT_AT_EXIT, .exiting_thread = thread,
                                      .doubt = "the process aborted"});
}

void snapshots_take_at_exit_stop(struct supervisor *supervisor, struct task *task)
{
    struct space *space = task->space;
    unsigned long status = 0;
    if (task->pid != space->pid || ptrace(PTRACE_GETEVENTMSG, task->tid, NULL, &status) != 0)
        return;
    /* Whoever sends that, such as the OOM killer, must not be kept waiting. */
    bool is_killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    if (is_killed && space_is_examined(supervisor, space))
        snapshotter_give_up(supervisor->context->snapshotter, space->pid);
    if (is_killed || !is_wanted(supervisor, space) || thread_exits_alone(task->tid))
        return;
    /* Another thread has ended it by an exit, or by an exec, in which that cannot be stopped. */
    if (!WIFSIGNALED(status) && !thread_ends_process(task->tid)) {
        space->has_lost_threads = true;
        return;
    }
    const char *doubt = WIFSIGNALED(status)       ? "a signal ended the process"
                        : space->has_lost_threads ? "some of its threads had already ended"
                                                  : NULL;
    take_last(
        supervisor, space,
        (struct snapshot_order){SNAPSHOT_AT_EXIT, .exiting_thread = task->tid, .doubt = doubt});
}

bool supervisor_take_snapshot(struct supervisor *supervisor, const struct tracee *tracee,
                              const struct snapshot_order *order)
{
    struct space *space = space_find(supervisor, tracee->pid);
    if (space && space->tracee == tracee && !space->has_last_snapshot)
        return take(supervisor, space, *order);
    order->finished(order->state, "it is ending");
    return true;
}
