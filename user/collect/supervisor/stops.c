#include "collect/supervisor/stops.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "abi/bpf_maps.h"
#include "base/units.h"
#include "collect/options/debugger_ops.h"
#include "collect/supervisor/snapshots.h"
#include "collect/watch/watcher.h"
#include "process/hardware.h"
#include "process/rights.h"
#include "thread/thread.h"

/* Keeps a thread that is being served from going on, until the debugger has had its turn. */
static void keep_for_debugger(struct supervisor *supervisor, pid_t tid)
{
    /* Resumed, it stops again before its next instruction. */
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    supervisor->awaits_debugger = true;
}

static pid_t event_tid(pid_t tid)
{
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message);
    return (pid_t)message;
}

static bool await_first_stop(pid_t tid)
{
    int status;
    return waitpid(tid, &status, __WALL) == tid && WIFSTOPPED(status);
}

static void add_forked(struct supervisor *supervisor, const struct space *from, struct task *child)
{
    const struct tracee *parent = from->tracee;
    struct tracee *tracee = NULL;
    if (parent && !from->is_left && supervisor->context->options->inherit)
        tracee = tracer_add_descendant(
            supervisor->tracer,
            &(struct tracee_birth){child->tid, child->tid, IMAGE_FORKED, parent->id, parent, true});
    if (parent && !tracee)
        tracer_spare_child(supervisor->tracer, parent, child->tid);
    task_move(supervisor, child, space_new(supervisor, child->tid, tracee));
    child->space->is_left = from->is_left;
    child->space->is_forked = true;
    space_update(supervisor, child->space);
}

static uint64_t find_clone_flags(const struct task *parent, const struct task *child)
{
    const struct tracee *tracee = parent->space->tracee;
    uint64_t flags;
    if (thread_clone_flags(parent->tid, tracee ? tracee->memory_fd : -1, &flags))
        return flags;
    /* The parent has been killed, or is out of reach. */
    return child->pid == parent->pid ? CLONE_VM | CLONE_THREAD : 0;
}

static void on_birth(struct supervisor *supervisor, struct task *parent)
{
    pid_t tid = event_tid(parent->tid);
    parent->awaited -= parent->awaited > 0;
    struct space *space = parent->space;
    /* So that the slots of threads that have exited are used again. */
    if (!space->is_attached && space->tasks.length > 2 * space->live_count)
        space_remove_dead(supervisor, space);
    struct task *child = task_find(supervisor, tid);
    /* One that was born during the attach is known already. */
    if (child && child->is_adopted)
        return;
    if (!child || child->space) {
        if (!tid || !await_first_stop(tid))
            return;
        child = task_add(supervisor, tid);
    }

    uint64_t flags = find_clone_flags(parent, child);
    bool is_thread = (flags & CLONE_VM) && !(flags & CLONE_VFORK);
    if (flags & CLONE_VM)
        task_move(supervisor, child, space);
    else
        add_forked(supervisor, space, child);
    if (space->tracee && (flags & CLONE_VM))
        tracer_add_thread(supervisor->tracer, space->tracee,
                          &(struct new_thread){tid, child->pid, !is_thread});
    tracer_tell_change(supervisor->tracer);
    if (is_thread || supervisor->context->options->inherit)
        task_resume(supervisor, child, 0);
    else
        task_release(supervisor, child, 0);
}

static struct tracee *tracee_for_exec(struct supervisor *supervisor, struct tracee_birth *birth)
{
    bool is_first = !supervisor->has_started;
    supervisor->has_started = true;
    if (is_first && rights_were_withheld(birth->pid)) {
        error_set(&supervisor->start_error, 0,
                  "%s is setuid or has file capabilities, which it loses when an ordinary user "
                  "traces it; run memtrace with sudo, or trace a copy that has neither",
                  supervisor->context->options->program[0]);
        return NULL;
    }
    if (!is_first)
        return tracer_add_descendant(supervisor->tracer, birth);
    birth->origin = IMAGE_LAUNCHED;
    return tracer_add_tracee(supervisor->tracer, birth, &supervisor->start_error);
}

/* The thread that called exec has taken the first thread's id, and all others are gone. */
static void on_exec(struct supervisor *supervisor, pid_t pid)
{
    const struct task *caller = task_find(supervisor, event_tid(pid));
    struct space *old = caller ? caller->space : space_find(supervisor, pid);
    struct tracee_birth birth = {
        pid, pid, IMAGE_EXECUTED, old && old->tracee ? old->tracee->id : 0, NULL, true};
    bool is_left = supervisor->is_leaving || (old && old->is_left);
    if (old && old->pid == pid)
        space_end_tracee(supervisor, old, IMAGE_REPLACED);
    if (old)
        space_remove_process(supervisor, old, pid);

    struct task *task = task_add(supervisor, pid);
    bool lost_rights = supervisor->has_started && rights_were_withheld(pid);
    if (lost_rights)
        tracer_let_go_at_exec(supervisor->tracer, pid);
    if (lost_rights || is_left) {
        supervisor_remember_untraced(supervisor, pid);
        task_release(supervisor, task, 0);
        return;
    }
    struct tracee *tracee = tracee_for_exec(supervisor, &birth);
    task_move(supervisor, task, space_new(supervisor, pid, tracee));
    space_update(supervisor, task->space);
    /* The mask is inherited, and the loader must be held. No code of the program runs till then. */
    task->reblock_hold_signal = tracee && supervisor->engine->class->claim_signal &&
                                !tracee->has_control_hooks && tracee_has_loader(tracee) &&
                                thread_block_signal(pid, HOLD_SIGNAL, false);
    tracer_tell_change(supervisor->tracer);
    if (supervisor->context->debug_control && birth.origin == IMAGE_LAUNCHED)
        keep_for_debugger(supervisor, pid);
    if (!supervisor->start_error)
        task_resume(supervisor, task, 0);
}

bool stops_replace_anchor(struct supervisor *supervisor, struct space *space)
{
    for (const GList *each = space->tasks.head; each; each = each->next) {
        const struct task *task = each->data;
        struct process_stat stat;
        if (task->tid == space->tracee->anchor || task->is_exiting ||
            !procfs_stat(task->tid, &stat) || (stat.flags & TASK_IS_EXITING))
            continue;
        task_seize(task);
        tracer_move_anchor(supervisor->tracer, space->tracee, task->tid);
        return true;
    }
    return false;
}

static void on_exiting(struct supervisor *supervisor, struct task *task)
{
    struct space *space = task->space;
    task->is_exiting = true;
    if (!space->tracee || space->tracee->anchor != task->tid ||
        (thread_exits_alone(task->tid) && stops_replace_anchor(supervisor, space)))
        return;
    tracer_sample_memory(supervisor->tracer, space->tracee, true);
    space->has_last_sample = true;
    watcher_look(supervisor->context->watcher, space->tracee, true);
}

/* Returns whether the debugger has dealt with it. */
static bool offer_signal(struct supervisor *supervisor, struct task *task)
{
    const struct debugger_ops *ops = supervisor->context->options->debugger_ops;
    const struct tracee *tracee = task->space->tracee;
    siginfo_t details;
    if (!ops || ptrace(PTRACE_GETSIGINFO, task->tid, NULL, &details) != 0)
        return false;
    enum signal_action action =
        ops->signalled(ops->state, tracee ? tracee->id : 0, task->tid, &details);
    if (action == SIGNAL_DROPPED) {
        thread_undo_interruption(task->tid);
        task_resume(supervisor, task, 0);
    } else if (action == SIGNAL_PASSED_AT_STOP) {
        keep_for_debugger(supervisor, task->tid);
    } else if (action == SIGNAL_POSTPONED) {
        supervisor->awaits_debugger = true;
    }
    return action == SIGNAL_DROPPED || action == SIGNAL_POSTPONED;
}

static void on_signal(struct supervisor *supervisor, struct task *task, int signal)
{
    struct tracee *tracee = task->space->tracee;
    siginfo_t details;
    struct engine *engine = supervisor->engine;
    bool is_known = ptrace(PTRACE_GETSIGINFO, task->tid, NULL, &details) == 0;
    if (is_known && hardware_sent(&details)) {
        if (watcher_serve_hit(supervisor->context->watcher, tracee, task->tid))
            keep_for_debugger(supervisor, task->tid);
        thread_undo_interruption(task->tid);
        signal = 0;
    } else if (is_known && tracee && engine->class->claim_signal &&
               engine->class->claim_signal(engine, tracee, &details)) {
        bool changed = tracer_rescan(supervisor->tracer, tracee, true);
        if (task->reblock_hold_signal && (changed || tracee->has_allocator)) {
            thread_block_signal(task->tid, HOLD_SIGNAL, true);
            task->reblock_hold_signal = false;
        }
        signal = 0;
    } else {
        task->has_had_signal = true;
        restart_if_ignored(&task->restart, task->tid, signal);
    }
    task_resume(supervisor, task, signal);
}

/* A stop by job control, the wake-up from one, or our own interrupt. */
static void on_halt(struct supervisor *supervisor, struct task *task, int signal)
{
    task->is_group_stopped = signal != SIGTRAP;
    if (task->pid == supervisor->program_pid)
        supervisor->program.is_stopped = task->is_group_stopped;
    if (!task->is_group_stopped)
        thread_undo_interruption(task->tid);
    if (task->is_group_stopped && task_stays_attached(task))
        ptrace(PTRACE_LISTEN, task->tid, NULL, NULL);
    else
        task_resume(supervisor, task, 0);
}

static void on_stop(struct supervisor *supervisor, struct task *task, int event, int signal)
{
    switch (event) {
    case 0:
        if (!offer_signal(supervisor, task))
            on_signal(supervisor, task, signal);
        return;
    case PTRACE_EVENT_STOP:
        on_halt(supervisor, task, signal);
        return;
    case PTRACE_EVENT_EXIT:
        on_exiting(supervisor, task);
        /* Attached to the end, so that wait() gives its status. */
        ptrace(PTRACE_CONT, task->tid, NULL, 0);
        return;
    default:
        on_birth(supervisor, task);
        task_resume(supervisor, task, 0);
    }
}

static void on_death(struct supervisor *supervisor, struct task *task, const siginfo_t *news,
                     const struct rusage *usage)
{
    bool exited = news->si_code == CLD_EXITED;
    if (news->si_pid == supervisor->program_pid) {
        supervisor->program.has_ended = true;
        supervisor->program.status = exited ? news->si_status : 128 + news->si_status;
    }
    struct space *space = task ? task->space : NULL;
    if (space && space->pid == task->tid) {
        space->end_reason = exited ? IMAGE_EXITED : IMAGE_KILLED;
        space->status = news->si_status;
        space->raw_peak = usage->ru_maxrss * KIB;
        /* The first thread is told of last. */
        space_remove_process(supervisor, space, task->pid);
    } else if (task) {
        task_remove(supervisor, task);
    }
}

bool stops_serve_one(struct supervisor *supervisor, pid_t tid, int wait_flags)
{
    const int changes = WEXITED | WSTOPPED | __WALL;
    siginfo_t news = {0};
    if (waitid(tid ? P_PID : P_ALL, tid, &news, changes | WNOWAIT | wait_flags) != 0 ||
        !news.si_pid)
        return false;
    /* A signal is only looked at: once taken, it would be lost if memtrace were killed now. */
    bool is_signal = news.si_code == CLD_TRAPPED && !(news.si_status >> 8);
    struct task *task = task_find(supervisor, news.si_pid);
    bool is_stop = news.si_code == CLD_TRAPPED && task && task->space;
    if (is_stop && news.si_status >> 8 == PTRACE_EVENT_EXIT)
        snapshots_take_at_exit_stop(supervisor, task);
    if (is_stop && space_is_examined(supervisor, task->space)) {
        supervisor->has_passed_over = true;
        return false;
    }
    struct rusage usage = {0};
    if (!(is_signal && task && task->space) &&
        (syscall(SYS_waitid, P_PID, news.si_pid, &news, changes | WNOHANG, &usage) != 0 ||
         !news.si_pid))
        return true;

    int event = news.si_status >> 8, signal = news.si_status & 0xff;
    if (news.si_code == CLD_STOPPED)
        supervisor->program.is_stopped |= news.si_pid == supervisor->program_pid;
    else if (news.si_code != CLD_TRAPPED)
        on_death(supervisor, task, &news, &usage);
    else if (event == PTRACE_EVENT_EXEC)
        on_exec(supervisor, news.si_pid);
    else if (!task && event == PTRACE_EVENT_STOP)
        task_add(supervisor, news.si_pid)->parked_at = monotonic_ns();
    else if (!task || !task->space)
        task_release(supervisor, task ? task : task_add(supervisor, news.si_pid),
                     is_signal ? signal : 0);
    else
        on_stop(supervisor, task, event, signal);
    /* A new process or program soon asks. */
    if (event == PTRACE_EVENT_EXEC || event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK)
        supervisor->last_request = monotonic_ns();
    return true;
}
