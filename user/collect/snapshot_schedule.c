#include "collect/snapshot_schedule.h"

#include <sys/epoll.h>

#include "base/units.h"
#include "collect/snapshots/interim.h"
#include "collect/snapshots/request_socket.h"
#include "collect/snapshots/snapshotter.h"

#define REQUESTS_PER_TURN 8
/* A round of periodic snapshots is followed by a rest this many times as long. */
#define REST_FACTOR 4

struct listener {
    int fd; /* or -1 */
    pid_t pid;
    bool is_wanted;
};

/* A snapshot that is yet to be begun. */
struct due_snapshot {
    pid_t pid;
    int connection; /* of whoever asked; -1 for a periodic one */
    struct recording *recording;
    char *session, *name; /* of a requested one; the latter may be NULL */
};

struct snapshot_schedule {
    const struct engine_context *context;
    struct tracer *tracer;
    struct supervisor *supervisor;
    char *session;
    int epoll_fd;
    GHashTable *listeners; /* by PID */
    GQueue due;
    uint64_t next_period;
    uint64_t round_start; /* 0 once the round is over */
    unsigned named_count;
    struct interim_schedule *interim; /* or NULL */
};

static void free_listener(void *pointer)
{
    close_fd(&((struct listener *)pointer)->fd);
    g_free(pointer);
}

static void free_due(void *pointer)
{
    struct due_snapshot *due = pointer;
    close_fd(&due->connection);
    g_free(due->session);
    g_free(due->name);
    g_free(due);
}

struct snapshot_schedule *snapshot_schedule_new(const struct engine_context *context,
                                                struct tracer *tracer,
                                                struct supervisor *supervisor, const char *session)
{
    struct snapshot_schedule *schedule = g_new(struct snapshot_schedule, 1);
    *schedule = (struct snapshot_schedule){
        .context = context,
        .tracer = tracer,
        .supervisor = supervisor,
        .session = session ? g_canonicalize_filename(session, NULL) : NULL,
        .epoll_fd = session ? epoll_create1(EPOLL_CLOEXEC) : -1,
        .listeners = g_hash_table_new_full(NULL, NULL, NULL, free_listener),
        .next_period = monotonic_ns() + context->options->snapshot_period,
    };
    /* An attach ends with a snapshot of its own, and its heap may be large from the start. */
    if (context->options->takes_snapshots)
        schedule->interim = interim_schedule_new(context->snapshotter, !context->options->pid);
    return schedule;
}

void snapshot_schedule_free(struct snapshot_schedule *schedule)
{
    g_clear_pointer(&schedule->interim, interim_schedule_free);
    g_queue_clear_full(&schedule->due, free_due);
    g_hash_table_unref(schedule->listeners);
    close_fd(&schedule->epoll_fd);
    g_free(schedule->session);
    g_free(schedule);
}

int snapshot_schedule_fd(const struct snapshot_schedule *schedule)
{
    return schedule->epoll_fd;
}

static void listen_for(struct snapshot_schedule *schedule, pid_t pid)
{
    struct listener *listener = g_hash_table_lookup(schedule->listeners, GINT_TO_POINTER(pid));
    if (!listener) {
        listener = g_new(struct listener, 1);
        *listener = (struct listener){request_socket_listen(pid), .pid = pid};
        g_hash_table_insert(schedule->listeners, GINT_TO_POINTER(pid), listener);
        epoll_ctl(schedule->epoll_fd, EPOLL_CTL_ADD, listener->fd,
                  &(struct epoll_event){EPOLLIN, {.ptr = listener}});
    }
    listener->is_wanted = true;
}

static gboolean is_unwanted(G_GNUC_UNUSED void *pid, void *value, void *context)
{
    const struct snapshot_schedule *schedule = context;
    struct listener *listener = value;
    bool is_wanted = listener->is_wanted;
    listener->is_wanted = false;
    /* A child of memtrace's own may hold a copy of the descriptor. */
    if (!is_wanted)
        epoll_ctl(schedule->epoll_fd, EPOLL_CTL_DEL, listener->fd, NULL);
    return !is_wanted;
}

/* Takes `name`. */
static void add_due(struct snapshot_schedule *schedule, pid_t pid, int connection, char *name)
{
    struct due_snapshot due = {pid, connection, schedule->context->recording,
                               connection < 0 ? NULL : g_strdup(schedule->session), name};
    g_queue_push_tail(&schedule->due, g_memdup2(&due, sizeof due));
}

static bool is_idle(const struct snapshot_schedule *schedule)
{
    return !schedule->due.length && !snapshotter_pending(schedule->context->snapshotter);
}

static void end_round(struct snapshot_schedule *schedule)
{
    uint64_t now = monotonic_ns(), rested = now + REST_FACTOR * (now - schedule->round_start);
    schedule->round_start = 0;
    if (rested <= schedule->next_period)
        return;
    schedule->next_period = rested;
    notes_add(schedule->context->notes, NOTE_REMARK | NOTE_IS_QUIET, 0,
              "Snapshots were taken less often than --snapshot-every asks, so that they took at "
              "most a fifth of the time.");
}

void snapshot_schedule_tick(struct snapshot_schedule *schedule)
{
    const GPtrArray *tracees = tracer_tracees(schedule->tracer);
    uint64_t period = schedule->context->options->snapshot_period;
    bool is_due = period && is_idle(schedule) && !schedule->round_start &&
                  monotonic_ns() >= schedule->next_period;
    for (guint i = 0; i < tracees->len; i++) {
        const struct tracee *tracee = tracees->pdata[i];
        if (schedule->epoll_fd >= 0)
            listen_for(schedule, tracee->pid);
        if (is_due)
            add_due(schedule, tracee->pid, -1, NULL);
    }
    g_hash_table_foreach_remove(schedule->listeners, is_unwanted, schedule);
    if (is_due) {
        schedule->round_start = monotonic_ns();
        schedule->next_period = schedule->round_start + period;
    }
    if (schedule->interim && !schedule->due.length)
        interim_schedule_tick(schedule->interim, tracees);
}

static void accept_requests(struct snapshot_schedule *schedule)
{
    struct epoll_event ready[REQUESTS_PER_TURN];
    int count = epoll_wait(schedule->epoll_fd, ready, REQUESTS_PER_TURN, 0);
    for (int i = 0; i < count; i++) {
        const struct listener *listener = ready[i].data.ptr;
        g_autofree char *name = NULL;
        int connection = request_socket_accept(listener->fd, &name);
        if (connection >= 0)
            add_due(schedule, listener->pid, connection,
                    name && !*name ? g_strdup_printf("request-%u", ++schedule->named_count)
                                   : g_strdup(name));
    }
}

static void answer(void *state, const char *failure)
{
    struct due_snapshot *due = state;
    if (due->connection >= 0 && !failure) {
        recording_await_names(due->recording);
        recording_flush(due->recording);
    }
    if (due->connection >= 0)
        request_socket_answer(g_steal_fd(&due->connection), due->session, due->name, failure);
    free_due(due);
}

static struct tracee *find_tracee(const struct snapshot_schedule *schedule, pid_t pid)
{
    const GPtrArray *tracees = tracer_tracees(schedule->tracer);
    for (guint i = 0; i < tracees->len; i++)
        if (((struct tracee *)tracees->pdata[i])->pid == pid)
            return tracees->pdata[i];
    return NULL;
}

/* Returns whether it has taken `due`. */
static bool begin(struct snapshot_schedule *schedule, struct due_snapshot *due)
{
    struct tracee *tracee = find_tracee(schedule, due->pid);
    struct snapshot_order order = {due->connection < 0 ? SNAPSHOT_PERIODIC : SNAPSHOT_REQUESTED,
                                   .name = due->name, .finished = answer, .state = due};
    if (!tracee)
        free_due(due);
    else if (schedule->supervisor)
        return supervisor_take_snapshot(schedule->supervisor, tracee, &order);
    else
        snapshotter_take(schedule->context->snapshotter, tracee, &order);
    return true;
}

bool snapshot_schedule_serve(struct snapshot_schedule *schedule)
{
    if (schedule->round_start && is_idle(schedule))
        end_round(schedule);
    accept_requests(schedule);
    /* A copy, or a process that stays stopped, must not wait long for a worker. */
    if (!schedule->due.length || !snapshotter_is_free(schedule->context->snapshotter))
        return false;
    for (GList *each = schedule->due.head; each; each = each->next) {
        if (begin(schedule, each->data)) {
            g_queue_delete_link(&schedule->due, each);
            return true;
        }
    }
    return false;
}
