#include "collect/snapshots/snapshotter.h"

#include <malloc.h>

#include "base/memory_budget.h"
#include "base/numbers.h"
#include "base/units.h"

#define MAX_WORKERS 8
/* One that takes so long may leave much free memory in its arena. */
#define LONG_SNAPSHOT (100 * NS_PER_MS)
#define REST_FACTOR 4
/* The process runs on beside an interim snapshot, and may need the memory. */
#define INTERIM_SHARE_OF_ROOM 4
#define LAST_SHARE_OF_ROOM 2
#define MAX_INTERIM_MEMORY (512 * MIB)
#define LITTLE_ROOM (16 * MIB)

struct job {
    /* The space's own class, whose reads fail once the job is abandoned. */
    struct address_space_class class;
    const struct address_space_class *source_class;
    const char *abandoned_as; /* the cause; atomic */
    struct address_space *space;
    struct snapshot_order order;
    struct snapshot_request request;
    struct recorded_blocks recorded;
    char *name;
    pid_t stopped_pid; /* or 0; guarded by the lock */
    bool is_taken;     /* by a worker; guarded too */
};

struct snapshotter {
    struct recording *recording;
    const struct collect_options *options;
    GPtrArray *workers;
    GHashTable *restarts; /* see struct capture_request */

    GMutex lock; /* guards the rest */
    GCond has_work;
    GQueue jobs; /* those that are taken too */
    uint64_t room;
    uint64_t rest_until;
    unsigned busy_count;
    bool is_closed;
};

struct snapshotter *snapshotter_new(struct recording *recording,
                                    const struct collect_options *options)
{
    struct snapshotter *snapshotter = g_new(struct snapshotter, 1);
    *snapshotter =
        (struct snapshotter){recording, options, .workers = g_ptr_array_new(),
                             .restarts = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    g_mutex_init(&snapshotter->lock);
    g_cond_init(&snapshotter->has_work);
    return snapshotter;
}

static void abandon(struct job *job, const char *cause)
{
    g_atomic_pointer_set(&job->abandoned_as, cause);
}

void snapshotter_free(struct snapshotter *snapshotter)
{
    g_mutex_lock(&snapshotter->lock);
    snapshotter->is_closed = true;
    for (const GList *each = snapshotter->jobs.head; each; each = each->next)
        abandon(each->data, "memtrace was stopped first");
    g_cond_broadcast(&snapshotter->has_work);
    g_mutex_unlock(&snapshotter->lock);
    for (guint i = 0; i < snapshotter->workers->len; i++)
        g_thread_join(snapshotter->workers->pdata[i]);
    g_ptr_array_unref(snapshotter->workers);
    g_hash_table_unref(snapshotter->restarts);
    g_cond_clear(&snapshotter->has_work);
    g_mutex_clear(&snapshotter->lock);
    g_free(snapshotter);
}

void snapshotter_set_room(struct snapshotter *snapshotter, uint64_t bytes)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&snapshotter->lock);
    snapshotter->room = bytes;
    /* The program runs on beside these, and has taken the room that they were given. */
    for (const GList *each = snapshotter->jobs.head; each; each = each->next) {
        struct job *job = each->data;
        if (job->order.trigger == SNAPSHOT_INTERIM
                ? bytes <= job->request.memory_limit / 2
                : job->order.trigger == SNAPSHOT_PERIODIC && !bytes)
            abandon(job, "too little memory was left");
    }
}

/* `name` is NULL where a failure is not worth a remark. */
static void finish(struct snapshotter *snapshotter, const struct snapshot_order *order,
                   uint32_t image, const char *name, const char *failure)
{
    if (failure && name && order->trigger != SNAPSHOT_INTERIM)
        notes_add(recording_notes(snapshotter->recording), NOTE_REMARK, image,
                  "No snapshot of %s was taken: %s.", name, failure);
    if (order->finished)
        order->finished(order->state, failure);
}

static size_t read_unless_abandoned(struct address_space *space, uint64_t address, void *bytes,
                                    size_t size)
{
    const struct job *job = (const struct job *)space->class;
    return g_atomic_pointer_get(&job->abandoned_as)
               ? 0
               : job->source_class->read(space, address, bytes, size);
}

static void let_process_go(struct snapshotter *snapshotter, struct job *job)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&snapshotter->lock);
    if (job->stopped_pid)
        recording_alert(snapshotter->recording);
    job->stopped_pid = 0;
}

static void examine(struct snapshotter *snapshotter, struct job *job, struct module_files *files)
{
    g_autoptr(GError) error = NULL;
    recording_catch_up(snapshotter->recording);
    struct snapshot *snapshot = g_atomic_pointer_get(&job->abandoned_as)
                                    ? NULL
                                    : snapshot_take(job->space, files, &job->request, &error);
    const char *failure = g_atomic_pointer_get(&job->abandoned_as) ?: error ? error->message : NULL;
    let_process_go(snapshotter, job);
    if (!failure)
        recording_append(snapshotter->recording, snapshot_records(snapshot));
    g_clear_pointer(&snapshot, snapshot_free);
    address_space_free(job->space);
    finish(snapshotter, &job->order, job->request.image, job->name, failure);
}

static void free_job(struct job *job)
{
    g_clear_pointer(&job->recorded.all, g_array_unref);
    g_free(job->name);
    g_free(job);
}

/* An image's snapshots must reach the session in their order. */
static bool can_begin(const GList *link)
{
    const struct job *job = link->data;
    for (const GList *earlier = link->prev; earlier; earlier = earlier->prev)
        if (((struct job *)earlier->data)->request.image == job->request.image)
            return false;
    return !job->is_taken;
}

/* A process that waits goes before a copy. */
static struct job *next_job(const struct snapshotter *snapshotter)
{
    struct job *oldest = NULL;
    for (const GList *each = snapshotter->jobs.head; each; each = each->next) {
        struct job *job = each->data;
        if (job->stopped_pid && can_begin(each))
            return job;
        if (!oldest && can_begin(each))
            oldest = job;
    }
    return oldest;
}

static uint64_t memory_limit(const struct snapshotter *snapshotter, const struct job *job)
{
    uint64_t limit = snapshotter->room / snapshotter->busy_count;
    if (job->order.trigger == SNAPSHOT_INTERIM)
        limit = MIN(limit / (job->order.is_near_limit ? LAST_SHARE_OF_ROOM : INTERIM_SHARE_OF_ROOM),
                    MAX_INTERIM_MEMORY);
    return MAX(limit, 1);
}

static void *work(void *context)
{
    struct snapshotter *snapshotter = context;
    OWNED(module_files) *files = module_files_new(snapshotter->options->symbol_paths);
    g_mutex_lock(&snapshotter->lock);
    for (struct job *job; (job = next_job(snapshotter)) || !snapshotter->is_closed;) {
        if (!job) {
            g_cond_wait(&snapshotter->has_work, &snapshotter->lock);
            continue;
        }
        job->is_taken = true;
        snapshotter->busy_count++;
        job->request.memory_limit = memory_limit(snapshotter, job);
        g_mutex_unlock(&snapshotter->lock);
        uint64_t start = monotonic_ns();
        examine(snapshotter, job, files);
        uint64_t duration = monotonic_ns() - start;
        if (duration >= LONG_SNAPSHOT)
            malloc_trim(0);
        g_mutex_lock(&snapshotter->lock);
        snapshotter->rest_until =
            MAX(snapshotter->rest_until, start + (1 + REST_FACTOR) * duration);
        snapshotter->busy_count--;
        g_queue_remove(&snapshotter->jobs, job);
        free_job(job);
        recording_alert(snapshotter->recording);
    }
    g_mutex_unlock(&snapshotter->lock);
    return NULL;
}

static unsigned worker_limit(void)
{
    /* Two at least, so that a long snapshot holds up no exit. */
    return CLAMP(g_get_num_processors(), 2, MAX_WORKERS);
}

static bool provide_worker(struct snapshotter *snapshotter)
{
    GPtrArray *workers = snapshotter->workers;
    if (snapshotter_pending(snapshotter) >= workers->len && workers->len < worker_limit()) {
        GThread *worker = g_thread_try_new("snapshots", work, snapshotter, NULL);
        if (worker)
            g_ptr_array_add(workers, worker);
    }
    return workers->len;
}

static enum capture_method choose_method(const struct snapshot_order *order)
{
    /*
     * A copy that outlived its process would keep the program's file busy, and the locks on mapped
     * files and its shared segments in use, so that the program might not start again.
     */
    bool is_ending =
        order->trigger == SNAPSHOT_AT_EXIT || order->trigger == SNAPSHOT_BEFORE_CLEANUP;
    return !order->may_stop ? CAPTURE_RUNNING : is_ending ? CAPTURE_IN_PLACE : CAPTURE_COPY;
}

/* Sets the request's time, and has its blocks listed; see recording_list_blocks(). */
static void join_recording(struct snapshotter *snapshotter, struct address_space *space,
                           struct snapshot_request *request)
{
    uint64_t start = monotonic_ns();
    request->time =
        recording_list_blocks(snapshotter->recording, request->image, request->recorded);
    if (!space->is_running)
        space->pause += monotonic_ns() - start;
    if (!space->doubt && !space->is_running && recording_status(snapshotter->recording).lost_events)
        space->doubt = g_strdup("events were lost");
}

static void abandon_interim(struct snapshotter *snapshotter, uint32_t image)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&snapshotter->lock);
    for (const GList *each = snapshotter->jobs.head; each; each = each->next) {
        struct job *job = each->data;
        if (job->request.image == image && job->order.trigger == SNAPSHOT_INTERIM)
            abandon(job, "another snapshot was due");
    }
}

/* A process that filled memtrace's cgroup may have been killed since the room was set. */
static void look_for_room(struct snapshotter *snapshotter)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&snapshotter->lock);
    if (snapshotter->room >= LITTLE_ROOM)
        return;
    struct memory_budget budget = memory_budget_read();
    snapshotter->room = MAX(snapshotter->room, excess(budget.room / 4, budget.used));
}

void snapshotter_take(struct snapshotter *snapshotter, struct tracee *tracee,
                      const struct snapshot_order *order)
{
    abandon_interim(snapshotter, tracee->id);
    if (order->trigger != SNAPSHOT_INTERIM)
        look_for_room(snapshotter);
    if (!provide_worker(snapshotter)) {
        finish(snapshotter, order, tracee->id, tracee->name,
               "memtrace cannot start a thread; raise 'ulimit -u' or 'ulimit -v'");
        return;
    }
    struct capture_request request = {choose_method(order), .exiting_thread = order->exiting_thread,
                                      .allows_stop = snapshotter->options->allows_stop,
                                      .restarts =
                                          order->exiting_thread ? NULL : snapshotter->restarts};
    g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(pid_t));
    bool stays_stopped;
    g_autoptr(GError) error = NULL;
    struct address_space *space = capture_live(tracee, &request, threads, &stays_stopped, &error);
    if (!space) {
        bool has_ended =
            !order->exiting_thread && (!tracee_exists(tracee) || procfs_is_dying(tracee->pid));
        finish(snapshotter, order, tracee->id, has_ended ? NULL : tracee->name, error->message);
        return;
    }
    if (!space->doubt && !space->is_running)
        space->doubt = g_strdup(order->doubt);

    struct job *job = g_new(struct job, 1);
    *job = (struct job){
        .class = *space->class,
        .source_class = space->class,
        .space = space,
        .order = *order,
        .request = {tracee->id, order->trigger, .recorded = &job->recorded},
        .name = g_strdup(tracee->name),
        .stopped_pid = stays_stopped ? tracee->pid : 0,
    };
    join_recording(snapshotter, space, &job->request);
    if (order->name)
        recording_name_moment(snapshotter->recording, tracee->id, order->name);
    job->class.read = read_unless_abandoned;
    space->class = &job->class;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&snapshotter->lock);
    g_queue_push_tail(&snapshotter->jobs, job);
    g_cond_signal(&snapshotter->has_work);
}

bool snapshotter_is_examining(struct snapshotter *snapshotter, pid_t pid)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&snapshotter->lock);
    for (const GList *each = snapshotter->jobs.head; each; each = each->next)
        if (((struct job *)each->data)->stopped_pid == pid)
            return true;
    return false;
}

void snapshotter_give_up(struct snapshotter *snapshotter, pid_t pid)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&snapshotter->lock);
    for (const GList *each = snapshotter->jobs.head; each; each = each->next) {
        struct job *job = each->data;
        if (job->stopped_pid == pid) {
            abandon(job, "it was killed meanwhile");
            job->stopped_pid = 0;
        }
    }
}

unsigned snapshotter_pending(struct snapshotter *snapshotter)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&snapshotter->lock);
    return snapshotter->jobs.length;
}

bool snapshotter_is_free(struct snapshotter *snapshotter)
{
    return snapshotter_pending(snapshotter) + 1 < worker_limit();
}

bool snapshotter_is_idle(struct snapshotter *snapshotter, bool rested)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&snapshotter->lock);
    return !snapshotter->jobs.length && snapshotter->room &&
           (!rested || monotonic_ns() >= snapshotter->rest_until);
}

struct kept_snapshot *snapshotter_take_now(struct snapshotter *snapshotter, struct tracee *tracee,
                                           GError **error)
{
    g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(pid_t));
    bool stays_stopped;
    struct address_space *space =
        capture_live(tracee, &(struct capture_request){CAPTURE_IN_PLACE, .keeps_still = true},
                     threads, &stays_stopped, error);
    if (!space)
        return NULL;
    struct kept_snapshot *kept = g_new(struct kept_snapshot, 1);
    *kept = (struct kept_snapshot){.space = space,
                                   .files = module_files_new(snapshotter->options->symbol_paths)};
    struct snapshot_request request = {tracee->id, SNAPSHOT_REQUESTED, .recorded = &kept->recorded,
                                       .memory_limit = MAX(snapshotter->room, 1)};
    join_recording(snapshotter, space, &request);
    recording_catch_up(snapshotter->recording);
    kept->snapshot = snapshot_take(space, kept->files, &request, error);
    if (!kept->snapshot)
        g_clear_pointer(&kept, kept_snapshot_free);
    return kept;
}

void kept_snapshot_free(struct kept_snapshot *kept)
{
    g_clear_pointer(&kept->snapshot, snapshot_free);
    address_space_free(kept->space);
    g_array_unref(kept->recorded.all);
    module_files_free(kept->files);
    g_free(kept);
}
