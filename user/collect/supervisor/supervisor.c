#include "collect/supervisor/supervisor.h"

#include <sys/epoll.h>
#include <sys/wait.h>

#include "base/units.h"
#include "base/yield.h"
#include "collect/supervisor/asks.h"
#include "collect/supervisor/attach.h"
#include "collect/supervisor/snapshots.h"
#include "collect/supervisor/stops.h"
#include "collect/supervisor/unannounced.h"
#include "process/rights.h"
#include "thread/thread.h"

/* For this long, threads are served in the order that wait() likes. */
#define ANY_ORDER_TIME (2 * NS_PER_MS)
/* A new thread's parent reports it at once, unless the parent has just been killed. */
#define PARKING_TIMEOUT (2 * NS_PER_SECOND)
/* Larger trees have better uses for the processor. */
#define MAX_POLLED_SPACES 4
#define POLLING_TIME (250 * NS_PER_US)

struct supervisor *supervisor_new(struct tracer *tracer, struct engine *engine,
                                  const struct engine_context *context, GError **error)
{
    const struct collect_options *options = context->options;
    int exits_fd = epoll_create1(EPOLL_CLOEXEC);
    if (exits_fd < 0) {
        error_set_errno(error, "cannot wait for processes");
        return NULL;
    }
    struct supervisor *supervisor = g_new(struct supervisor, 1);
    *supervisor = (struct supervisor){
        .tracer = tracer,
        .engine = engine,
        .context = context,
        .tasks = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .untraced = g_hash_table_new(NULL, NULL),
        .exits_fd = exits_fd,
        /* Watches and breakpoints work by signals, and the trapper makes the clone calls itself. */
        .stays_attached = options->debugger_ops || options->host_watches ||
                          options->traces_access || !rights_allow_return(options->program),
    };
    return supervisor;
}

void supervisor_free(struct supervisor *supervisor)
{
    g_autoptr(GList) tasks = g_hash_table_get_values(supervisor->tasks);
    for (GList *each = tasks; each; each = each->next)
        task_remove(supervisor, each->data);
    g_hash_table_unref(supervisor->tasks);
    g_hash_table_unref(supervisor->untraced);
    close(supervisor->exits_fd);
    g_clear_error(&supervisor->start_error);
    g_free(supervisor);
}

bool supervisor_launch(struct supervisor *supervisor, const struct launch *launch, GError **error)
{
    const char *program = supervisor->context->options->program[0];
    if (ptrace(PTRACE_SEIZE, launch->pid, NULL, FOLLOW_OPTIONS) != 0) {
        rights_explain(launch->pid, errno, error);
        launch_cancel(launch);
        return false;
    }
    rights_adopt_orphans();
    supervisor->program_pid = launch->pid;
    task_move(supervisor, task_add(supervisor, launch->pid),
              space_new(supervisor, launch->pid, NULL));
    launch_release(launch);
    while (!supervisor->has_started && !supervisor->program.has_ended)
        stops_serve_one(supervisor, 0, 0);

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

bool supervisor_attach(struct supervisor *supervisor, pid_t pid, GError **error)
{
    supervisor->has_started = true;
    return attach_process(supervisor, pid, 0, error);
}

int supervisor_exit_fd(const struct supervisor *supervisor)
{
    return supervisor->exits_fd;
}

/* wait() prefers the newest threads, which could keep an older one waiting for ever. */
static bool serve_each_in_turn(struct supervisor *supervisor)
{
    bool has_served = false;
    g_autoptr(GList) tids = g_hash_table_get_keys(supervisor->tasks);
    for (GList *each = tids; each && !supervisor->awaits_debugger; each = each->next)
        has_served |= stops_serve_one(supervisor, GPOINTER_TO_INT(each->data), WNOHANG);
    return has_served;
}

/* Returns whether more may be waiting. */
static bool serve_stops(struct supervisor *supervisor)
{
    uint64_t deadline = monotonic_ns() + ANY_ORDER_TIME;
    supervisor->has_passed_over = false;
    while (stops_serve_one(supervisor, 0, WNOHANG)) {
        if (supervisor->awaits_debugger)
            return true;
        if (monotonic_ns() > deadline) {
            serve_each_in_turn(supervisor);
            return true;
        }
    }
    /* wait() gives that thread again and again. */
    return supervisor->has_passed_over && serve_each_in_turn(supervisor);
}

/* `visit` may end any space, or add some. */
static void visit_spaces(struct supervisor *supervisor,
                         void (*visit)(struct supervisor *supervisor, struct space *space))
{
    for (guint left = supervisor->spaces.length; left && supervisor->spaces.head; left--) {
        GList *first = g_queue_pop_head_link(&supervisor->spaces);
        g_queue_push_tail_link(&supervisor->spaces, first);
        visit(supervisor, first->data);
    }
}

/* For a thread that the uprobe engine could not hold by a signal. */
static void rescan_unheld(struct supervisor *supervisor, struct space *space)
{
    if (space->tracee && !space->tracee->has_control_hooks && !space_is_examined(supervisor, space))
        tracer_serve_loader(supervisor->tracer, space->tracee, false, 0);
}

bool supervisor_serve(struct supervisor *supervisor, unsigned notices)
{
    supervisor->awaits_debugger = false;
    unannounced_take_exits(supervisor);
    bool has_more = serve_stops(supervisor);
    if (notices & 1U << ACTION_LOADER)
        visit_spaces(supervisor, rescan_unheld);
    visit_spaces(supervisor, asks_serve);
    tracer_tidy(supervisor->tracer);
    return has_more;
}

bool supervisor_keep_polling(struct supervisor *supervisor)
{
    bool polls = supervisor->spaces.length <= MAX_POLLED_SPACES &&
                 monotonic_ns() - supervisor->last_request < POLLING_TIME && yield_if_cheap();
    if (!polls && !supervisor->is_polling)
        return false;
    for (const GList *each = supervisor->spaces.head; each; each = each->next) {
        const struct space *space = each->data;
        if (space->tracee)
            requests_set_polled(space->tracee, polls);
    }
    supervisor->is_polling = polls;
    return polls;
}

bool supervisor_has_request(const struct supervisor *supervisor)
{
    for (const GList *each = supervisor->spaces.head; each; each = each->next) {
        const struct space *space = each->data;
        /* A thread takes the first place that is free. */
        if (space->tracee && !space->is_examined && request_read(space->tracee, 0).word)
            return true;
    }
    return false;
}

static void release_orphans(struct supervisor *supervisor)
{
    g_autoptr(GList) tasks = g_hash_table_get_values(supervisor->tasks);
    for (GList *each = tasks; each; each = each->next) {
        struct task *task = each->data;
        if (task->space || monotonic_ns() - task->parked_at < PARKING_TIMEOUT)
            continue;
        if (!supervisor->is_leaving)
            notes_add(supervisor->context->notes, NOTE_GAP, 0,
                      "A process whose parent was killed while making it is not traced.");
        supervisor_remember_untraced(supervisor, task->tid);
        task_release(supervisor, task, 0);
    }
}

static void check_space(struct supervisor *supervisor, struct space *space)
{
    if (space_is_examined(supervisor, space))
        return;
    snapshots_check(supervisor, space);
    attach_end_grace(space);
    unannounced_check(supervisor, space);
}

void supervisor_tick(struct supervisor *supervisor)
{
    visit_spaces(supervisor, check_space);
    release_orphans(supervisor);
}

void supervisor_drop_lost(struct supervisor *supervisor, const struct tracee *tracee, bool all)
{
    g_autoptr(GList) tasks = g_hash_table_get_values(supervisor->tasks);
    for (GList *each = tasks; each; each = each->next) {
        struct task *task = each->data;
        if (task->space && task->space->tracee == tracee && (all || !is_traced_by_us(task->tid)))
            task_remove(supervisor, task);
    }
}

static void leave_space(struct supervisor *supervisor, struct space *space)
{
    if (space->is_left)
        return;
    g_autoptr(GArray) threads = procfs_threads(space->pid);
    snapshots_take(supervisor, space, SNAPSHOT_AT_DETACH, 0);
    space_leave(supervisor, space, IMAGE_LEFT);
    /* So that it does not wait for the snapshots of all the others. */
    for (guint i = 0; i < threads->len; i++)
        stops_serve_one(supervisor, g_array_index(threads, pid_t, i), WNOHANG);
}

void supervisor_leave(struct supervisor *supervisor)
{
    supervisor->is_leaving = true;
    visit_spaces(supervisor, leave_space);
}

unsigned supervisor_thread_count(const struct supervisor *supervisor)
{
    return g_hash_table_size(supervisor->tasks);
}

struct program_state *supervisor_program(struct supervisor *supervisor)
{
    return &supervisor->program;
}
