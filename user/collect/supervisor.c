#include "collect/supervisor.h"

#include <sched.h>
#include <sys/wait.h>

#include "base/units.h"
#include "bpf_maps.h"
#include "collect/process/rights.h"
#include "collect/process/thread.h"
#include "collect/steering.h"
#include "collect/watch/hardware.h"
#include "collect/watch/watcher.h"

#define LONGEST_SERVICE (50 * NS_PER_MS)
/* A new thread's parent reports it at once, unless the parent has just been killed. */
#define LONGEST_PARKING (2 * NS_PER_SECOND)

/* An address space. It can outlive its image, or never have one. */
struct space {
    struct image *image;
    GQueue tasks;
    int fate, status; /* of its own process */
};

struct task {
    pid_t tid;
    struct space *space; /* NULL while it is parked, having stopped before its parent did */
    GList link;          /* in the space's tasks */
    uint64_t parked_at;
    bool is_exiting;
    bool reblock_hold_signal;
};

struct supervisor {
    struct tracer *tracer;
    struct engine *engine;
    const struct engine_context *context;
    GHashTable *tasks; /* by tid */
    pid_t program_pid;
    struct program_state program;
    bool has_started, is_leaving;
    bool awaits_pilot; /* no further thread is to be served for now */
    GError *start_error;
};

struct supervisor *supervisor_new(struct tracer *tracer, struct engine *engine,
                                  const struct engine_context *context)
{
    struct supervisor *supervisor = g_new0(struct supervisor, 1);
    supervisor->tracer = tracer;
    supervisor->engine = engine;
    supervisor->context = context;
    supervisor->tasks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return supervisor;
}

static struct task *find_task(const struct supervisor *supervisor, pid_t tid)
{
    return g_hash_table_lookup(supervisor->tasks, GINT_TO_POINTER(tid));
}

static struct task *add_task(struct supervisor *supervisor, pid_t tid)
{
    struct task *task = g_new(struct task, 1);
    *task = (struct task){.tid = tid, .link.data = task};
    g_hash_table_insert(supervisor->tasks, GINT_TO_POINTER(tid), task);
    return task;
}

static struct space *new_space(struct image *image)
{
    struct space *space = g_new(struct space, 1);
    *space = (struct space){.image = image, .fate = IMAGE_GONE};
    return space;
}

static void end_image(struct supervisor *supervisor, struct space *space, enum image_fate fate)
{
    if (space->image)
        tracer_end_image(supervisor->tracer, g_steal_pointer(&space->image), fate, space->status);
}

/* Moves a task to another space, or out of all. */
static void move_task(struct supervisor *supervisor, struct task *task, struct space *to)
{
    struct space *from = task->space;
    if (from) {
        g_queue_unlink(&from->tasks, &task->link);
        if (from->image && supervisor->engine->class->remove_thread)
            supervisor->engine->class->remove_thread(from->image, task->tid);
        watcher_remove_thread(supervisor->context->watcher, from->image, task->tid);
        if (g_queue_is_empty(&from->tasks)) {
            end_image(supervisor, from, from->fate);
            g_free(from);
        }
    }
    task->space = to;
    if (to)
        g_queue_push_tail_link(&to->tasks, &task->link);
}

static void remove_task(struct supervisor *supervisor, struct task *task)
{
    move_task(supervisor, task, NULL);
    g_hash_table_remove(supervisor->tasks, GINT_TO_POINTER(task->tid));
}

void supervisor_free(struct supervisor *supervisor)
{
    g_autoptr(GList) tasks = g_hash_table_get_values(supervisor->tasks);
    for (GList *each = tasks; each; each = each->next)
        remove_task(supervisor, each->data);
    g_hash_table_unref(supervisor->tasks);
    g_clear_error(&supervisor->start_error);
    g_free(supervisor);
}

static void detach(struct supervisor *supervisor, struct task *task, int signal)
{
    if (task->reblock_hold_signal)
        thread_block_signal(task->tid, HOLD_SIGNAL, true);
    ptrace(PTRACE_DETACH, task->tid, NULL, signal);
    remove_task(supervisor, task);
}

static void resume(struct supervisor *supervisor, struct task *task, int signal)
{
    if (supervisor->is_leaving)
        detach(supervisor, task, signal);
    else
        ptrace(PTRACE_CONT, task->tid, NULL, signal);
}

/* Keeps a thread that is being served from going on, until the pilot has steered. */
static void keep_for_pilot(struct supervisor *supervisor, pid_t tid)
{
    /* Resumed, it stops again before its next instruction. */
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    supervisor->awaits_pilot = true;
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

static struct space *space_for_fork(struct supervisor *supervisor, const struct image *parent,
                                    pid_t pid)
{
    struct image *image = NULL;
    if (parent && supervisor->context->options->inherit)
        image = tracer_add_descendant(supervisor->tracer,
                                      &(struct image_birth){pid, pid, IMAGE_FORKED, parent->id});
    if (parent && !image && supervisor->engine->class->spare_child)
        supervisor->engine->class->spare_child(parent, pid);
    return new_space(image);
}

static void on_birth(struct supervisor *supervisor, struct task *parent)
{
    pid_t tid = event_tid(parent->tid);
    uint64_t flags = thread_clone_flags(parent->tid);
    struct task *child = find_task(supervisor, tid);
    /* One that was born during the attach is known already. */
    if (child ? child->space != NULL : !tid || !await_first_stop(tid))
        return;
    child = child ? child : add_task(supervisor, tid);

    struct image *image = parent->space->image;
    bool is_thread = (flags & CLONE_VM) && !(flags & CLONE_VFORK);
    move_task(supervisor, child,
              flags & CLONE_VM ? parent->space : space_for_fork(supervisor, image, tid));
    /* The child of vfork may use its parent's slot, as the parent waits for it. */
    if (image && is_thread && supervisor->engine->class->add_thread)
        supervisor->engine->class->add_thread(supervisor->engine, image, tid);
    if (is_thread)
        watcher_add_thread(supervisor->context->watcher, image, tid);
    steering_tell_change(supervisor->context->steering);
    if (is_thread || supervisor->context->options->inherit)
        resume(supervisor, child, 0);
    else
        detach(supervisor, child, 0);
}

static struct image *image_for_exec(struct supervisor *supervisor, struct image_birth *birth)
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
        return supervisor->is_leaving ? NULL : tracer_add_descendant(supervisor->tracer, birth);
    birth->origin = IMAGE_LAUNCHED;
    return tracer_add_image(supervisor->tracer, birth, &supervisor->start_error);
}

static void on_exec(struct supervisor *supervisor, struct task *task)
{
    /* A thread that calls exec takes over the first thread's id. */
    struct task *former = find_task(supervisor, event_tid(task->tid));
    struct space *old = task->space;
    struct image_birth birth = {task->tid, task->tid, IMAGE_EXECUTED,
                                old->image ? old->image->id : 0};
    if (old->image && old->image->pid == task->tid)
        end_image(supervisor, old, IMAGE_REPLACED);
    if (former && former != task)
        remove_task(supervisor, former);
    task->is_exiting = false;

    if (supervisor->has_started && rights_were_withheld(task->tid)) {
        tracer_let_go_at_exec(supervisor->tracer, task->tid);
        detach(supervisor, task, 0);
        return;
    }
    struct image *image = image_for_exec(supervisor, &birth);
    move_task(supervisor, task, new_space(image));
    /* The mask is inherited, and the loader must be held. No code of the program runs till then. */
    task->reblock_hold_signal = image && supervisor->engine->class->claim_signal &&
                                image_has_loader(image) &&
                                thread_block_signal(task->tid, HOLD_SIGNAL, false);
    steering_tell_change(supervisor->context->steering);
    if (supervisor->context->steering && birth.origin == IMAGE_LAUNCHED)
        keep_for_pilot(supervisor, task->tid);
    if (!supervisor->start_error)
        resume(supervisor, task, 0);
}

static struct task *find_survivor(const struct space *space)
{
    for (const GList *each = space->tasks.head; each; each = each->next) {
        struct task *task = each->data;
        if (!task->is_exiting)
            return task;
    }
    return NULL;
}

static void on_exiting(struct supervisor *supervisor, struct task *task)
{
    struct space *space = task->space;
    task->is_exiting = true;
    if (!space->image)
        return;
    struct task *survivor = find_survivor(space);
    if (survivor && thread_exits_alone(task->tid)) {
        if (space->image->anchor == task->tid)
            tracer_move_anchor(supervisor->tracer, space->image, survivor->tid);
    } else if (space->image->anchor == task->tid) {
        tracer_sample_memory(supervisor->tracer, space->image, true);
        watcher_look(supervisor->context->watcher, space->image, true);
    }
}

/* Returns whether the pilot has dealt with it. */
static bool offer_signal(struct supervisor *supervisor, struct task *task)
{
    const struct pilot *pilot = supervisor->context->options->pilot;
    const struct image *image = task->space->image;
    siginfo_t details;
    if (!pilot || ptrace(PTRACE_GETSIGINFO, task->tid, NULL, &details) != 0)
        return false;
    enum signal_fate fate =
        pilot->signalled(pilot->state, image ? image->id : 0, task->tid, &details);
    if (fate == SIGNAL_DROPPED) {
        thread_undo_interruption(task->tid);
        resume(supervisor, task, 0);
    } else if (fate == SIGNAL_PASSED_AT_STOP) {
        keep_for_pilot(supervisor, task->tid);
    } else if (fate == SIGNAL_POSTPONED) {
        supervisor->awaits_pilot = true;
    }
    return fate == SIGNAL_DROPPED || fate == SIGNAL_POSTPONED;
}

static void on_signal(struct supervisor *supervisor, struct task *task, int signal)
{
    struct image *image = task->space->image;
    siginfo_t details;
    struct engine *engine = supervisor->engine;
    bool is_known = ptrace(PTRACE_GETSIGINFO, task->tid, NULL, &details) == 0;
    if (is_known && hardware_sent(&details)) {
        if (watcher_serve_hit(supervisor->context->watcher, image, task->tid))
            keep_for_pilot(supervisor, task->tid);
        thread_undo_interruption(task->tid);
        signal = 0;
    } else if (is_known && image && engine->class->claim_signal &&
               engine->class->claim_signal(engine, image, &details)) {
        bool changed = tracer_rescan(supervisor->tracer, image, true);
        if (task->reblock_hold_signal && (changed || image->has_allocator)) {
            thread_block_signal(task->tid, HOLD_SIGNAL, true);
            task->reblock_hold_signal = false;
        }
        signal = 0;
    } else if (image && image->pid == supervisor->program_pid) {
        supervisor->program.signalled_at[signal] = monotonic_ns();
    }
    resume(supervisor, task, signal);
}

/* A stop by job control, the wake-up from one, or our own interrupt. */
static void on_halt(struct supervisor *supervisor, struct task *task, int signal)
{
    bool stopped = signal != SIGTRAP;
    const struct image *image = task->space->image;
    if (image ? image->pid == supervisor->program_pid : task->tid == supervisor->program_pid)
        supervisor->program.is_stopped = stopped;
    if (!stopped)
        thread_undo_interruption(task->tid);
    if (stopped && !supervisor->is_leaving)
        ptrace(PTRACE_LISTEN, task->tid, NULL, NULL);
    else
        resume(supervisor, task, 0);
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
    case PTRACE_EVENT_EXEC:
        on_exec(supervisor, task);
        return;
    case PTRACE_EVENT_EXIT:
        on_exiting(supervisor, task);
        break;
    default:
        on_birth(supervisor, task);
    }
    resume(supervisor, task, 0);
}

static void on_death(struct supervisor *supervisor, struct task *task, const siginfo_t *news)
{
    bool exited = news->si_code == CLD_EXITED;
    if (news->si_pid == supervisor->program_pid) {
        supervisor->program.has_ended = true;
        supervisor->program.status = exited ? news->si_status : 128 + news->si_status;
    }
    struct space *space = task ? task->space : NULL;
    if (space && space->image && space->image->pid == task->tid) {
        space->fate = exited ? IMAGE_EXITED : IMAGE_KILLED;
        space->status = news->si_status;
    }
    if (task)
        remove_task(supervisor, task);
}

static bool serve_one(struct supervisor *supervisor, int wait_flags)
{
    const int changes = WEXITED | WSTOPPED | __WALL;
    siginfo_t news = {0};
    if (waitid(P_ALL, 0, &news, changes | WNOWAIT | wait_flags) != 0 || !news.si_pid)
        return false;
    /* A signal is only looked at: once taken, it would be lost if memtrace were killed now. */
    bool is_signal = news.si_code == CLD_TRAPPED && !(news.si_status >> 8);
    struct task *task = find_task(supervisor, news.si_pid);
    if (!(is_signal && task && task->space) &&
        (waitid(P_PID, news.si_pid, &news, changes | WNOHANG) != 0 || !news.si_pid))
        return true;

    if (news.si_code == CLD_STOPPED)
        supervisor->program.is_stopped = true;
    else if (news.si_code != CLD_TRAPPED)
        on_death(supervisor, task, &news);
    else if (!task)
        add_task(supervisor, news.si_pid)->parked_at = monotonic_ns();
    else if (!task->space)
        detach(supervisor, task, 0);
    else
        on_stop(supervisor, task, news.si_status >> 8, news.si_status & 0xff);
    return true;
}

bool supervisor_launch(struct supervisor *supervisor, const struct launch *launch, GError **error)
{
    const char *program = supervisor->context->options->program[0];
    if (ptrace(PTRACE_SEIZE, launch->pid, NULL, FOLLOW_OPTIONS) != 0) {
        rights_explain(launch->pid, errno, error);
        launch_cancel(launch);
        return false;
    }
    supervisor->program_pid = launch->pid;
    move_task(supervisor, add_task(supervisor, launch->pid), new_space(NULL));
    launch_release(launch);
    while (!supervisor->has_started && !supervisor->program.has_ended)
        serve_one(supervisor, 0);

    if (!supervisor->has_started) {
        launch_explain(launch, program, error);
        return false;
    }
    if (!supervisor->start_error)
        return true;
    launch_cancel(launch);
    error_set(error, 0, "%s", supervisor->start_error->message);
    return false;
}

static bool is_traced_by_us(pid_t tid)
{
    return procfs_status_field(tid, "TracerPid", 10) == (uint64_t)getpid();
}

/* The engine has seized the threads and left them stopped, whether or not it succeeded. */
static void adopt_threads(struct supervisor *supervisor, pid_t pid, struct image *image)
{
    struct space *space = new_space(image);
    g_autoptr(GArray) threads = procfs_threads(pid);
    for (guint i = 0; i < threads->len; i++) {
        pid_t tid = g_array_index(threads, pid_t, i);
        if (is_traced_by_us(tid))
            move_task(supervisor, add_task(supervisor, tid), space);
    }
    if (g_queue_is_empty(&space->tasks)) {
        end_image(supervisor, space, IMAGE_GONE);
        g_free(space);
    } else if (image) {
        /* Until it was stopped, it could load libraries. */
        tracer_rescan(supervisor->tracer, image, true);
    }
}

static void attach_children(struct supervisor *supervisor, pid_t parent, uint32_t parent_image,
                            GQueue *waiting)
{
    g_autoptr(GArray) children = procfs_children(parent);
    for (guint i = 0; supervisor->context->options->inherit && i < children->len; i++) {
        pid_t pid = g_array_index(children, pid_t, i);
        struct image_birth birth = {pid, 0, IMAGE_ATTACHED, parent_image};
        if (pid != getpid() && !is_traced_by_us(pid))
            g_queue_push_tail(waiting, g_memdup2(&birth, sizeof birth));
    }
}

bool supervisor_attach(struct supervisor *supervisor, pid_t pid, GError **error)
{
    supervisor->has_started = true;
    GQueue waiting = G_QUEUE_INIT;
    g_queue_push_tail(&waiting, g_memdup2(&(struct image_birth){pid, 0, IMAGE_ATTACHED, 0},
                                          sizeof(struct image_birth)));
    while (!g_queue_is_empty(&waiting)) {
        g_autofree struct image_birth *birth = g_queue_pop_head(&waiting);
        birth->anchor = procfs_live_thread(birth->pid);
        struct image *image = birth->parent ? tracer_add_descendant(supervisor->tracer, birth)
                                            : tracer_add_image(supervisor->tracer, birth, error);
        uint32_t id = image ? image->id : 0;
        adopt_threads(supervisor, birth->pid, image);
        if (!id && !birth->parent)
            return false;
        supervisor_serve(supervisor);
        if (id)
            attach_children(supervisor, birth->pid, id, &waiting);
    }
    return true;
}

static void release_orphans(struct supervisor *supervisor)
{
    g_autoptr(GList) tasks = g_hash_table_get_values(supervisor->tasks);
    for (GList *each = tasks; each; each = each->next) {
        struct task *task = each->data;
        if (task->space || monotonic_ns() - task->parked_at < LONGEST_PARKING)
            continue;
        if (!supervisor->is_leaving)
            notes_add(supervisor->context->notes, NOTE_GAP, 0,
                      "A process whose parent was killed while making it is not traced.");
        detach(supervisor, task, 0);
    }
}

bool supervisor_serve(struct supervisor *supervisor)
{
    uint64_t deadline = monotonic_ns() + LONGEST_SERVICE;
    supervisor->awaits_pilot = false;
    while (serve_one(supervisor, WNOHANG))
        if (supervisor->awaits_pilot || monotonic_ns() > deadline)
            return true;
    release_orphans(supervisor);
    return false;
}

void supervisor_drop_lost(struct supervisor *supervisor, const struct image *image, bool all)
{
    g_autoptr(GList) tasks = g_hash_table_get_values(supervisor->tasks);
    for (GList *each = tasks; each; each = each->next) {
        struct task *task = each->data;
        if (task->space && task->space->image == image && (all || !is_traced_by_us(task->tid)))
            remove_task(supervisor, task);
    }
}

void supervisor_leave(struct supervisor *supervisor)
{
    supervisor->is_leaving = true;
    g_autoptr(GList) tasks = g_hash_table_get_values(supervisor->tasks);
    for (GList *each = tasks; each; each = each->next) {
        struct task *task = each->data;
        if (task->space)
            task->space->image = NULL;
    }
    tracer_leave_all(supervisor->tracer);
    for (GList *each = tasks; each; each = each->next)
        ptrace(PTRACE_INTERRUPT, ((struct task *)each->data)->tid, NULL, NULL);
}

unsigned supervisor_thread_count(const struct supervisor *supervisor)
{
    return g_hash_table_size(supervisor->tasks);
}

struct program_state *supervisor_program(struct supervisor *supervisor)
{
    return &supervisor->program;
}
